"""The operators and workloads of `deferral demo`."""

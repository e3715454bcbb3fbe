"""Benchmarks. docs/performance.md describes the method and the results."""

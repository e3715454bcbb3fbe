"""Running calls concurrently."""

import threading
from concurrent.futures import ThreadPoolExecutor


def run_concurrently(calls):
    """Run each call on its own thread, released by one barrier, and return the results."""
    calls = list(calls)
    barrier = threading.Barrier(len(calls))

    def run_call(call):
        barrier.wait()
        return call()

    with ThreadPoolExecutor(len(calls)) as executor:
        return list(executor.map(run_call, calls))

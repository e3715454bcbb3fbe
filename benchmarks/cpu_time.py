"""The CPU time of the processes that a benchmark has started, which other load affects less than a rate."""

import psutil

from benchmarks.cpu_usage import get_cpu_seconds


def format_throughput(measure_rate, item_count, unit):
    """Call `measure_rate(item_count)`, and describe its rate and the descendants' CPU time per item."""
    initial_seconds = get_cpu_seconds(psutil.Process().children(recursive=True))
    rate = measure_rate(item_count)
    cpu_seconds = get_cpu_seconds(psutil.Process().children(recursive=True)) - initial_seconds
    return f"{item_count} {unit}, {rate:.0f}/s, {1000 * cpu_seconds / item_count:.2f} ms of CPU each"

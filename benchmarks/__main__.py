"""Compares this engine with other systems on one PostgreSQL server. Prints medians and ratios."""

import argparse
import importlib
import itertools
import statistics
import sys
import time

from benchmarks import cpu_usage, environment, workloads
from benchmarks.tables import BASELINE_LABELS, LEGEND, TABLES

# Imported on demand, so that this engine's rows run without the other systems installed.
SYSTEM_CLASS_NAMES = {
    "deferral": "DeferralSystem",
    "deadline": "DeadlineSystem",
    "pgqueuer": "PgQueuerSystem",
    "oban": "ObanSystem",
    "procrastinate": "ProcrastinateSystem",
}
_MAX_SETUP_ATTEMPTS = 4


def run_workload(postgres, table, label, size):
    system_name, options = table.get_configuration(label)
    module = importlib.import_module(f"benchmarks.systems.{system_name}_system")
    system_class = getattr(module, SYSTEM_CLASS_NAMES[system_name])
    for attempt in itertools.count(1):
        with environment.run_system(system_class, postgres, **options) as system:
            system.deferrals_per_second /= 2 ** (attempt - 1)
            try:
                return table.workload(system, size)
            except workloads.SetupTimeout as error:
                if attempt == _MAX_SETUP_ATTEMPTS:
                    raise
                print(f"{label}: {error}; repeating with a later deadline", file=sys.stderr)


def print_metric(metric, measurements_by_label):
    values_by_label = {
        label: [measurement.metrics[metric] for measurement in measurements]
        for label, measurements in measurements_by_label.items()
    }
    medians = {label: statistics.median(values) for label, values in values_by_label.items()}
    baselines = [label for label in BASELINE_LABELS if label in medians]
    print(f"  {'':20}{metric:>12}  {'min to max':20}", *(f"{f'vs {label}':>20}" for label in baselines))
    for label, values in values_by_label.items():
        ratios = [medians[label] / medians[baseline] for baseline in baselines]
        speedups = ratios if metric == "tasks/s" else [1 / ratio for ratio in ratios]
        value_range = f"{format_value(min(values))} to {format_value(max(values))}"
        print(
            f"  {label:20}{format_value(medians[label]):>12}  {value_range:20}",
            *(f"{speedup:19.2f}x" for speedup in speedups),
        )


def format_value(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"


def print_cpu_usage(size, measurements_by_label):
    print(f"  {'CPU, µs per task':20}" + "".join(f"{column:>12}" for column in (*cpu_usage.ROLES, "total")))
    for label, measurements in measurements_by_label.items():
        medians = [
            statistics.median(measurement.cpu_seconds[role] for measurement in measurements)
            for role in cpu_usage.ROLES
        ]
        print(
            f"  {label:20}" + "".join(f"{1e6 * seconds / size:12.1f}" for seconds in (*medians, sum(medians)))
        )


def run_table(postgres, name, arguments):
    table, started_at = TABLES[name], time.monotonic()
    size, run_count = arguments.size or table.size, arguments.runs or table.run_count
    measurements_by_label = {
        label: [] for label in table.labels if not arguments.only or label in arguments.only
    }
    if not measurements_by_label:
        return
    # Interleave the runs, so that a temporary slowdown of the machine affects all rows equally.
    for _ in range(run_count):
        for label, measurements in measurements_by_label.items():
            measurements.append(run_workload(postgres, table, label, size))
    elapsed_seconds = time.monotonic() - started_at
    print(f"\n{name}: {table.title}; {size:,} tasks, median of {run_count} ({elapsed_seconds:.0f} s)")
    for metric in measurements[0].metrics:
        print_metric(metric, measurements_by_label)
    if arguments.cpu:
        print_cpu_usage(size, measurements_by_label)
    sys.stdout.flush()


def parse_arguments():
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog=f"rows:\n{LEGEND}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=f"{', '.join(TABLES)} (default: all)")
    parser.add_argument("--runs", type=int, help="runs of each row (default: 3, or 1 in the last six tables)")
    parser.add_argument("--size", type=int, help="tasks in each run")
    parser.add_argument(
        "--only", nargs="+", action="extend", metavar="ROW", help="the exact labels of the rows to run"
    )
    parser.add_argument("--cpu", action="store_true", help="also print CPU time per task, by process role")
    arguments = parser.parse_args()
    arguments.tables = arguments.tables or list(TABLES)
    if unknown_tables := set(arguments.tables) - TABLES.keys():
        parser.error(f"unknown table {min(unknown_tables)!r}; the tables are {', '.join(TABLES)}")
    labels = dict.fromkeys(label for name in arguments.tables for label in TABLES[name].labels)
    if unknown_labels := set(arguments.only or ()) - labels.keys():
        parser.error(
            f"--only: unknown row {min(unknown_labels)!r}; the selected tables have {', '.join(labels)}"
        )
    if any(value is not None and value < 1 for value in (arguments.runs, arguments.size)):
        parser.error("--runs and --size must be 1 or more")
    return arguments


def main():
    arguments = parse_arguments()
    if not arguments.only:
        print(f"{LEGEND}\n\nA ratio above 1 means that the row is better than that baseline.", flush=True)
    with environment.create_durable_postgres() as postgres:
        for name in arguments.tables:
            run_table(postgres, name, arguments)


main()

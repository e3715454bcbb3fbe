"""Times `ShellOperator` at three sizes, on SQLite: `python -m benchmarks.shell`."""

import tempfile
import time

from deferral import Engine
from deferral.operators import ShellOperator


def measure_tasks(engine: Engine, command: list[str], task_count: int, deferrable: bool) -> float:
    start_time = time.perf_counter()
    operators = [ShellOperator(command=command, deferrable=deferrable) for _ in range(task_count)]
    for id in engine.submit_many(operators):
        assert engine.wait(id).state == "success"
    return time.perf_counter() - start_time


def main() -> None:
    workloads = [(["true"], task_count) for task_count in (3, 30, 300)]
    workloads += [(["seq", str(line_count)], 1) for line_count in (900, 9000, 90_000)]
    with tempfile.TemporaryDirectory() as directory, Engine(f"sqlite:///{directory}/shell.db") as engine:
        measure_tasks(engine, ["true"], 3, True)
        for command, task_count in workloads:
            blocking, deferred = (measure_tasks(engine, command, task_count, flag) for flag in (False, True))
            print(
                f"{task_count} x {' '.join(command)}: blocking {blocking:.2f} s, deferrable {deferred:.2f} s"
            )


if __name__ == "__main__":
    main()

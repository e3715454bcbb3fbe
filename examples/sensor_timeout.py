"""A sensor's `timeout` covers all of its tries, so it ends the task even if retries remain."""

from pathlib import Path

from deferral import BaseSensorOperator, Engine


class FileSensor(BaseSensorOperator):
    def __init__(self, *, path: Path, **kwargs):
        super().__init__(**kwargs)
        self.path = path

    def poke(self, context):
        return self.path.exists()


if __name__ == "__main__":
    with Engine("sqlite:///examples.db") as engine:
        sensor = FileSensor(path=Path("missing.csv"), poke_interval=0.3, timeout=1, retries=3)
        task = engine.wait(engine.submit(sensor))
        print(f"{task.state} by {task.timeout_reason}, on try {task.try_number} of 4")

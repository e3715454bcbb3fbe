"""A custom trigger that waits for a line from a TCP server without occupying a slot."""

import asyncio
import socket

from deferral import BaseOperator, BaseTrigger, Engine, TriggerEvent


class LineTrigger(BaseTrigger):
    """Fires on the first line that starts with `prefix`."""

    writer = None

    def __init__(self, host: str, port: int, prefix: str):
        self.host, self.port, self.prefix = host, port, prefix

    async def run(self):
        reader, self.writer = await asyncio.open_connection(self.host, self.port)
        async for raw_line in reader:
            line = raw_line.decode().strip()
            self.log.info("read %r", line)
            if line.startswith(self.prefix):
                yield TriggerEvent(line)

    async def cleanup(self):
        if self.writer is not None:
            self.writer.close()


class BuildOperator(BaseOperator):
    def __init__(self, *, port: int, **kwargs):
        super().__init__(**kwargs)
        self.port = port

    def execute(self, context):
        self.defer(
            trigger=LineTrigger("127.0.0.1", self.port, "finished"), method_name="collect_result", timeout=60
        )

    def collect_result(self, context, event):
        return event


if __name__ == "__main__":
    with socket.create_server(("127.0.0.1", 0)) as server, Engine("sqlite:///examples.db") as engine:
        id = engine.submit(BuildOperator(port=server.getsockname()[1]))
        with server.accept()[0] as connection:
            connection.sendall(b"compiling\nlinking\nfinished in 3 s\n")
            task = engine.wait(id)
        print(f"{task.state}: {task.result}")

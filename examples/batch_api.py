"""A job of a batch API that is awaited by callback or by poll, and cancelled when its heartbeats stop.

The callback URLs are served by the web API, so this example needs the `web` extra.
"""

import asyncio
import os
import secrets
import socket
import threading
from xmlrpc.client import ServerProxy

import uvicorn
from batch_service import run_batch_service

from deferral import BaseOperator, Engine
from deferral.triggers import AnyOf, PollingTrigger, SignalTrigger
from deferral.web import create_app


class BatchResultTrigger(PollingTrigger):
    def __init__(self, api_url: str, batch_id: int, interval: float):
        super().__init__(interval=interval)
        self.api_url, self.batch_id = api_url, batch_id

    async def poll(self):
        return await asyncio.to_thread(ServerProxy(self.api_url).get_result, self.batch_id)


class BatchOperator(BaseOperator):
    batch_id = None

    def __init__(self, *, api_url: str, behaviour: str, poll_interval: float = 600, **kwargs):
        super().__init__(**kwargs)
        self.api_url, self.behaviour, self.poll_interval = api_url, behaviour, poll_interval

    def execute(self, context):
        # The job posts its result to this URL, and its heartbeats to the URL followed by "/heartbeat".
        callback_url = context.create_callback_url("finished")
        with context.shield():
            self.batch_id = ServerProxy(self.api_url).start_batch(callback_url, self.behaviour)
            self.checkpoint()
        trigger = AnyOf(
            callback=SignalTrigger("finished"),
            poll=BatchResultTrigger(self.api_url, self.batch_id, self.poll_interval),  # in case it is lost
        )
        self.defer(trigger=trigger, method_name="collect_result")

    def collect_result(self, context, event):
        return event  # a dict with only the winner: "callback" or "poll"

    def on_kill(self):
        if self.batch_id is not None:
            ServerProxy(self.api_url).cancel_batch(self.batch_id)


if __name__ == "__main__":
    # In a deployment, run `deferral web` and set this variable to its public address.
    listener = socket.create_server(("127.0.0.1", 0))
    os.environ["DEFERRAL_WEB_URL"] = f"http://127.0.0.1:{listener.getsockname()[1]}"

    with run_batch_service() as api_url, Engine("sqlite:///examples.db") as engine:
        app = create_app(engine.url, secret=secrets.token_urlsafe(32))
        server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
        threading.Thread(target=server.run, args=[[listener]], daemon=True).start()

        for operator in (
            BatchOperator(api_url=api_url, behaviour="normal", heartbeat_timeout=60),
            BatchOperator(
                api_url=api_url, behaviour="lose_callback", heartbeat_timeout=60, poll_interval=0.2
            ),
            BatchOperator(api_url=api_url, behaviour="hang", heartbeat_timeout=2),
        ):
            task = engine.wait(engine.submit(operator))
            print(f"{operator.behaviour}: {task.state} {task.result or task.timeout_reason}")
        print(*ServerProxy(api_url).list_statuses())

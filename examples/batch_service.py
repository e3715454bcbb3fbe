"""A fake batch API on a loopback port. Every job is a thread that reports to a callback URL."""

import contextlib
import json
import threading
import urllib.request
from collections.abc import Iterator
from xmlrpc.server import SimpleXMLRPCServer

RESULT = {"row_count": 1200}


def post_json(url: str, body: object = None) -> None:
    request = urllib.request.Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
    urllib.request.urlopen(request).close()


class BatchService:
    def __init__(self) -> None:
        self.statuses: list[str] = []

    def start_batch(self, callback_url: str, behaviour: str) -> int:
        """`behaviour` is "normal", "lose_callback" or "hang"."""
        self.statuses.append("running")
        batch_id = len(self.statuses) - 1
        threading.Thread(target=self._run_batch, args=[batch_id, callback_url, behaviour]).start()
        return batch_id

    def _run_batch(self, batch_id: int, callback_url: str, behaviour: str) -> None:
        post_json(f"{callback_url}/heartbeat")
        if behaviour == "normal":
            post_json(callback_url, RESULT)
        if behaviour != "hang":
            self.statuses[batch_id] = "done"

    def get_result(self, batch_id: int) -> dict[str, int] | None:
        return RESULT if self.statuses[batch_id] == "done" else None

    def cancel_batch(self, batch_id: int) -> None:
        self.statuses[batch_id] = "cancelled"

    def list_statuses(self) -> list[str]:
        return self.statuses


@contextlib.contextmanager
def run_batch_service() -> Iterator[str]:
    """Serve `BatchService` over XML-RPC, and yield the URL."""
    with SimpleXMLRPCServer(("127.0.0.1", 0), logRequests=False, allow_none=True) as server:
        server.register_instance(BatchService())
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()

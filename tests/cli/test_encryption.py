"""Secret handling in real services, with a key rotation during a deferral."""

import asyncio
import contextlib
import json
import os
import re
from pathlib import Path

import httpx
import pytest
from websockets.sync.client import connect

from deferral import BaseOperator, BaseTrigger, TriggerEvent
from deferral.store import schema
from deferral.store.database import Database
from deferral.triggers import SignalTrigger
from deferral.web import tokens
from tests.cli.operators import APP, EchoOperator
from tests.support.waiting import WAIT_TIMEOUT_SECONDS

KEY_VARIABLE = "DEFERRAL_ENCRYPTION_KEY"
SECRET = "dummy-4f9c2a7e"


class BarrierTrigger(BaseTrigger):
    def __init__(self, *, path, api_token):
        self.path, self.api_token = path, api_token

    async def run(self):
        self.log.info("polling with %s", self.api_token)
        while not self.path.exists():
            await asyncio.sleep(0.02)
        yield TriggerEvent({"api_token": self.api_token})


class SecretOperator(BaseOperator):
    """Stores the secret in its arguments, attributes, kwargs, trigger, event, signal and result."""

    def __init__(self, *, barrier_path: Path, api_token: str, **kwargs):
        super().__init__(**kwargs)
        self.barrier_path, self.api_token = barrier_path, api_token

    def execute(self, context):
        self.header = self.api_token
        print("using token", self.header)
        context.note(header=self.header)
        trigger = BarrierTrigger(path=self.barrier_path, api_token=self.api_token)
        self.defer(trigger=trigger, method_name="handle_barrier", kwargs={"forwarded_token": self.api_token})

    def handle_barrier(self, context, event, forwarded_token):
        tokens_received = [self.header, forwarded_token, event["api_token"]]
        self.defer(
            trigger=SignalTrigger("go"),
            method_name="handle_signal",
            kwargs={"tokens_received": tokens_received},
        )

    def handle_signal(self, context, event, tokens_received):
        return [*tokens_received, event]


def dump_database(url):
    with contextlib.closing(Database(url)) as database:
        return repr(
            database.run_query(
                lambda connection: [
                    connection.fetch_all(table.select()) for table in schema.metadata.sorted_tables
                ]
            )
        )


@pytest.mark.slow
def test_secret_is_never_exposed_and_deferral_survives_key_rotation(
    deferral, services, client, url, tmp_path, monkeypatch
):
    old_key, new_key, unknown_key = (deferral("db", "new-key").stdout.strip() for _ in range(3))
    monkeypatch.setenv("DEFERRAL_WEB_SECRET", os.urandom(24).hex())
    auth_headers = {"Authorization": f"Bearer {tokens.issue('ann')}"}

    def start_service(keys, *options):
        monkeypatch.setenv(KEY_VARIABLE, keys)
        service = services.start_standalone(url, *options, app=[__name__, APP])
        service.wait_for_output("ready")
        return service

    service = start_service(old_key)
    arguments = "-a", f"barrier_path={tmp_path}/barrier_path", "-a", f"api_token={SECRET}", "--owner", "ann"
    id = int(deferral("submit", f"{__name__}:SecretOperator", *arguments).stdout)
    service.wait_until(lambda: "polling with" in client.logs(id))
    deferral("signal", id, "go", "--payload", SECRET)
    outputs = [dump_database(url), deferral("tasks", "show", id).stdout]
    service.stop()

    service = start_service(f"{new_key},{old_key}")
    deferral("db", "rotate-key")
    service.stop()

    monkeypatch.setenv(KEY_VARIABLE, unknown_key)
    undecryptable_id = client.submit(EchoOperator(value=1))
    service = start_service(new_key, "--web", "--port", 0)
    address = re.search(r"The page is at http://(\S+)", service.output)[1]
    with connect(f"ws://{address}ws?tab_id=t", additional_headers=auth_headers, proxy=None) as socket:
        socket.ping().wait(WAIT_TIMEOUT_SECONDS)
        (tmp_path / "barrier_path").touch()
        while json.loads(frame := socket.recv(WAIT_TIMEOUT_SECONDS)).get("state") != "success":
            outputs.append(frame)
    assert client.get(id).result == [SECRET] * 4
    service.wait_for_output(f"task {undecryptable_id}")
    assert KEY_VARIABLE in service.output
    assert client.get(undecryptable_id).state == "scheduled"

    for route in ("api/tasks", f"api/tasks/{id}", f"api/tasks/{id}/logs", f"api/tasks/{id}/history"):
        outputs.append(
            httpx.get(f"http://{address}{route}", headers=auth_headers, trust_env=False)
            .raise_for_status()
            .text
        )
    outputs += [frame, dump_database(url), client.logs(id), deferral("tasks", "show", id, "--json").stdout]
    outputs += [process.output for process in services.processes]
    if url.startswith("sqlite"):
        database_path = Path(url.removeprefix("sqlite:///"))
        service.stop()
        client.close()  # must precede the reads: closing a file releases this process's locks on it
        outputs += [
            path.read_text("latin-1")
            for path in database_path.parent.glob(f"{database_path.name}*")
            if path.is_file()
        ]
    assert [text for text in outputs if SECRET in text] == []

"""Later tries read notes unmasked. Clients read them masked."""

import sqlalchemy as sa
from cryptography.fernet import Fernet

from deferral import BaseOperator
from deferral.model.encryption import KEY_VARIABLE
from deferral.store import maintenance
from tests.harness.operators import run_task

NOTES = {"page_token": "page-0042", "command": "export with hunter2-value", "row_count": 7}


class ResumableOperator(BaseOperator):
    def execute(self, context):
        if context["try_number"] > 1:
            return dict(context["notes"])
        for name, value in NOTES.items():
            context.note(**{name: value})
        raise ConnectionError


def read_stored_notes(harness):
    return harness._database.run_query(
        lambda connection: connection.fetch_scalar(sa.text("SELECT notes FROM deferral_task"))
    )


def test_retry_reads_unmasked_notes_and_display_masks_them(harness, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "hunter2-value")

    id = run_task(harness, ResumableOperator(retries=1), 30).id

    monkeypatch.delenv("DB_PASSWORD")
    task = harness.get(id)
    assert task.result == NOTES
    assert task.notes == {"page_token": "***", "command": "export with ***", "row_count": 7}


def test_notes_are_encrypted_and_rotated(harness, monkeypatch):
    old_key, new_key = Fernet.generate_key().decode(), Fernet.generate_key().decode()
    monkeypatch.setenv(KEY_VARIABLE, old_key)
    id = run_task(harness, ResumableOperator(retries=1)).id
    assert "page-0042" not in read_stored_notes(harness)

    monkeypatch.setenv(KEY_VARIABLE, f"{new_key},{old_key}")
    list(maintenance.reencrypt_values(harness._database))
    monkeypatch.setenv(KEY_VARIABLE, new_key)

    assert harness.wait(id).result == NOTES

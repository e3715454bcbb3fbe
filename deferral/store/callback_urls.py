"""Requests to a callback URL. Its token is their only credential."""

import sqlalchemy as sa

from deferral.model.callback_tokens import CallbackToken
from deferral.model.errors import Conflict
from deferral.model.task import Task
from deferral.store import deadlines, signals
from deferral.store.database import Database
from deferral.store.schema import TASK
from deferral.store.transaction import Transaction

_ROLE = "callback"
_SELECT_KEY = sa.select(TASK.c.callback_key).where(TASK.c.id == sa.bindparam("id"))


class CallbackExpired(Conflict):
    """The same for an invalid token, so that no response reveals whether a task exists."""

    def __init__(self) -> None:
        super().__init__("this callback URL has expired, or is not valid")


def verify_token(database: Database, text: str) -> CallbackToken:
    """It takes no lock, so a request without a valid token cannot delay a task."""
    token = CallbackToken.loads(text)
    if token is None or not token.is_signed_by(
        database.run_query(lambda connection: connection.fetch_scalar(_SELECT_KEY, id=token.task_id))
    ):
        raise CallbackExpired
    return token


def _lock_task(transaction: Transaction, token: CallbackToken) -> Task:
    transaction.lock_tasks([token.task_id])
    if (task := transaction.tasks.get(token.task_id)) is None or not token.is_signed_by(task.callback_key):
        raise CallbackExpired
    return task


def resume_wait(database: Database, token: CallbackToken, payload: str | None) -> signals.SignalStatus:
    def send_signal(transaction: Transaction) -> signals.SignalStatus:
        task = _lock_task(transaction, token)
        signal = signals.Signal(
            token.signal_name, payload, task.try_number, token.wait_id, f"callback {token.wait_id}"
        )
        try:
            return signals.send_signal(transaction, task.id, signal)
        except Conflict:
            raise CallbackExpired from None

    return database.run_transaction(send_signal, _ROLE)


def record_heartbeat(database: Database, token: CallbackToken) -> None:
    database.run_transaction(
        lambda transaction: deadlines.record_heartbeat(transaction, _lock_task(transaction, token).id), _ROLE
    )

"""The startup check for a missing or wrong encryption key."""

import sqlalchemy as sa

from deferral.model import encryption
from deferral.model.errors import SetupError
from deferral.model.states import FINAL_STATES, State
from deferral.model.task import Task
from deferral.store.backends.base import Connection
from deferral.store.database import Database
from deferral.store.schema import TASK
from deferral.store.transaction import SELECT_TASKS

_SAMPLE_SIZE_PER_STATE = 20


def check_encryption_key(database: Database) -> None:
    """Raise `SetupError` if a sample of the tasks has encrypted ones, and this process can decrypt none.

    One decryptable task passes the check. Otherwise one submit with a wrong key would block every restart.
    """
    tasks = database.run_query(_read_sample)
    encrypted_tasks = [task for task in tasks if any(map(encryption.is_encrypted, task.encrypted_values))]
    errors = [encryption.get_decryption_error(task.encrypted_values) for task in encrypted_tasks]
    if errors and all(errors):
        raise SetupError(
            f"cannot decrypt task {encrypted_tasks[0].id} of {database.masked_url}: {errors[0]}; "
            f"set {encryption.KEY_VARIABLE} to the keys that the other services and clients have"
        )


def _read_sample(connection: Connection) -> list[Task]:
    """Return active tasks, and the newest task, whose key the next submit is likely to use."""
    rows = connection.fetch_all(SELECT_TASKS.order_by(TASK.c.id.desc()).limit(1))
    statement = SELECT_TASKS.where(TASK.c.state == sa.bindparam("state")).limit(_SAMPLE_SIZE_PER_STATE)
    for state in set(State) - FINAL_STATES:
        rows += connection.fetch_all(statement, state=state.value)
    return [Task(*row) for row in rows]

import json
from typing import NamedTuple

import pytest

from deferral import Client
from deferral.cli import main
from deferral.testing import Harness


class CommandResult(NamedTuple):
    exit_code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)


@pytest.fixture
def db(request):
    """The SQLite URL, or the URL of each backend if the test also requests `url`."""
    return request.getfixturevalue("url" if "url" in request.fixturenames else "sqlite_url")


@pytest.fixture
def harness(db):
    with Harness(db) as harness:
        yield harness


@pytest.fixture
def client(db):
    with Client(db) as client:
        yield client


@pytest.fixture
def deferral(db, capsys, monkeypatch, tmp_path):
    """A function that runs a command in this process on `db`, and asserts its `exit_code`."""
    monkeypatch.setenv("DEFERRAL_DB", db)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)  # also restores `sys.path`, which loading an app modifies

    def run_command(*arguments, exit_code=0):
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit_info:
            main([str(argument) for argument in arguments])
        result = CommandResult(exit_info.value.code or 0, *capsys.readouterr())
        assert result.exit_code == exit_code, result
        return result

    return run_command

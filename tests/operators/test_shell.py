"""`ShellOperator` in the harness, with real commands."""

import shutil
import stat

import psutil
import pytest

from deferral import InvalidArgument
from deferral.operators import ShellOperator, command, shell
from tests.operators.commands import (
    WAIT_FOR_BARRIER,
    build_operator,
    build_tree_operator,
    find_live_pids,
    list_job_directories,
    wait_for_pids,
)
from tests.support.waiting import wait_until

parametrize_mode = pytest.mark.parametrize("deferrable", [False, True], ids=["blocking", "deferrable"])


@pytest.fixture
def start_task(harness, monkeypatch):
    """Returns the id of a task whose command is left running."""

    def start_task(operator):
        id = harness.submit(operator)
        with monkeypatch.context() as patch:
            patch.setattr(shell, "_HARNESS_WAIT_SECONDS", 0)
            harness.run()
        assert harness.get(id).state == "deferred"
        return id

    return start_task


def get_output(harness, id):
    return [line for line in harness.logs(id).splitlines() if not line.startswith("INFO ")]


@parametrize_mode
def test_arguments_are_not_interpreted(harness, tmp_path, state_directory, deferrable):
    arguments = ["$(touch injected)", "a b; *", "", "-n", "\N{SNOWMAN}", tmp_path]
    operator = ShellOperator(
        command=["printf", "<%s>\\n", *arguments], cwd=tmp_path, deferrable=deferrable, execution_timeout=1
    )
    task = harness.wait(harness.submit(operator))
    assert task.state == "success"
    assert get_output(harness, task.id) == [f"<{argument}>" for argument in arguments]
    assert list(tmp_path.iterdir()) == list_job_directories(state_directory) == []


@parametrize_mode
def test_log_has_both_streams_in_order(harness, tmp_path, monkeypatch, deferrable):
    monkeypatch.setenv("INHERITED", "one")
    script = r"cat; echo $INHERITED; echo $ADDED >&2; pwd; printf '\377\000end'"
    id = harness.submit(build_operator(script, tmp_path, env={"ADDED": "two"}, deferrable=deferrable))
    harness.run()
    assert get_output(harness, id) == ["one", "two", str(tmp_path), "\ufffd\ufffdend"]


@parametrize_mode
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["sh", "-c", "exit 3"], "the command exited with code 3"),
        (["sh", "-c", "kill -9 $$"], "the command was killed by SIGKILL"),
        (["no-such-program"], "could not be started: [Errno 2] No such file or directory: 'no-such-program'"),
    ],
)
def test_failure_is_retried(harness, state_directory, deferrable, arguments, message):
    task = harness.wait(harness.submit(ShellOperator(command=arguments, deferrable=deferrable, retries=1)))
    assert (task.state, task.try_number, task.cleanup_incomplete) == ("failed", 2, False)
    assert str(task.error).startswith("CommandFailed") and message in str(task.error)
    assert list_job_directories(state_directory) == []


@parametrize_mode
def test_exit_ends_background_processes(harness, tmp_path, deferrable):
    id = harness.submit(build_operator("setsid sleep 600 & echo $! > pids", tmp_path, deferrable=deferrable))
    assert harness.wait(id).state == "success"
    assert find_live_pids(wait_for_pids(tmp_path, 1)) == []


@parametrize_mode
def test_excess_output_is_discarded(harness, tmp_path, deferrable):
    id = harness.submit(
        build_operator("head -c 20000000 /dev/zero | tr '\\0' x", tmp_path, deferrable=deferrable)
    )
    assert harness.wait(id).state == "success"
    assert get_output(harness, id)[-1] == "[output truncated: the command wrote more than 8 MiB]"


@parametrize_mode
def test_secrets_are_masked(harness, deferrable):
    arguments = ["sh", "-c", 'echo "$2 $API_TOKEN"; exit 1', "sh", "--password", "hunter22"]
    id = harness.submit(
        ShellOperator(command=arguments, env={"API_TOKEN": "abcd1234"}, deferrable=deferrable)
    )
    harness.run()
    assert get_output(harness, id)[0] == "*** ***"
    assert "hunter22" not in harness.logs(id) + str(harness.get(id).error)


def test_secret_that_is_written_in_two_parts_is_masked(harness, start_task, tmp_path, state_directory):
    script = f"echo first; printf abcd; {WAIT_FOR_BARRIER}; echo 1234"
    id = start_task(build_operator(script, tmp_path, env={"API_TOKEN": "abcd1234"}, deferrable=True))
    (directory,) = list_job_directories(state_directory)
    wait_until(lambda: (directory / "output").read_text() == "first\nabcd")
    harness.advance(5)
    assert get_output(harness, id) == ["first"]
    assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in (directory, *directory.iterdir())} == {0}
    history_length = len(harness.history(id))
    harness.advance(600)
    assert len(harness.history(id)) == history_length
    harness.restart_triggerer()
    (tmp_path / "barrier").touch()
    assert harness.wait(id).state == "success"
    assert get_output(harness, id) == ["first", "***"]


@pytest.mark.parametrize(("cause", "state"), [("cancel", "aborted"), ("timeout", "timed_out")])
def test_stop_ends_every_descendant(harness, start_task, tmp_path, state_directory, cause, state):
    id = start_task(build_tree_operator(tmp_path, deferrable=True, execution_timeout=60))
    pids = wait_for_pids(tmp_path)
    if cause == "cancel":
        harness.cancel(id)
    task = harness.wait(id)
    assert (task.state, task.cleanup_incomplete) == (state, False)
    assert "terminating" in get_output(harness, id)
    assert find_live_pids(pids) == list_job_directories(state_directory) == []


def test_crash_before_launch_is_confirmed(harness, tmp_path, state_directory):
    id = harness.submit(build_operator("touch started", tmp_path, deferrable=True))
    harness.crash_at_checkpoint(id)
    task = harness.wait(id)
    assert (task.state, task.cleanup_incomplete) == ("failed", False)
    assert list(tmp_path.iterdir()) == list_job_directories(state_directory) == []


@pytest.mark.parametrize("fault", ["supervisor killed", "directory removed"])
def test_lost_command_is_unconfirmed_and_not_retried(harness, start_task, tmp_path, state_directory, fault):
    id = start_task(
        build_operator(f"echo $$ > pids; {WAIT_FOR_BARRIER}", tmp_path, deferrable=True, retries=1)
    )
    pids = wait_for_pids(tmp_path, 1)
    if fault == "supervisor killed":
        psutil.Process(pids[0]).parent().kill()
    else:
        shutil.rmtree(*list_job_directories(state_directory))
    task = harness.wait(id)
    assert (task.state, task.try_number, task.cleanup_incomplete) == ("failed", 1, True)
    assert "may still be running" in str(task.error)
    assert find_live_pids(pids) == pids
    (tmp_path / "barrier").touch()


def test_reboot_confirms_the_end_of_the_command(harness, start_task, tmp_path, monkeypatch):
    """The reboot is simulated: the processes are killed, and the boot id is replaced."""
    id = start_task(build_operator(f"echo $$ > pids; {WAIT_FOR_BARRIER}", tmp_path, deferrable=True))
    process = psutil.Process(*wait_for_pids(tmp_path, 1))
    process.parent().kill()
    process.kill()
    monkeypatch.setattr(command, "_read_boot_id", lambda: "another boot")
    task = harness.wait(id)
    assert (task.state, task.cleanup_incomplete) == ("failed", False)
    assert "ended by a reboot" in str(task.error)


def test_terminated_supervisor_fails_command_that_exits_with_zero(harness, start_task, tmp_path):
    id = start_task(build_tree_operator(tmp_path, deferrable=True))
    pids = wait_for_pids(tmp_path)
    parents = psutil.Process(pids[0]).parents()
    next(parent for parent in parents if "supervisor.py" in " ".join(parent.cmdline())).terminate()
    task = harness.wait(id)
    assert (task.state, task.cleanup_incomplete, find_live_pids(pids)) == ("failed", False, [])
    assert "was terminated" in str(task.error)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"command": "ls -l"}, "needs shell=True"),
        ({"command": []}, "must be a list"),
        ({"command": [""]}, "must be a list"),
        ({"command": ["ls"], "shell": True}, "must be a non-empty string"),
        ({"command": "ls", "shell": "no"}, "shell must be True or False"),
        ({"command": ["sleep", 1]}, r"command\[1\] must be a string or a path, not int"),
        ({"command": ["echo", "a\0"]}, "NUL"),
        ({"command": ["ls"], "env": {"A=B": "1"}}, "each name in env"),
        ({"command": ["ls"], "env": {"A": None}}, r"env\['A'\] must be a string"),
        ({"command": ["ls"], "env": ["A"]}, "env must be a dict"),
        ({"command": ["ls"], "cwd": 1}, "cwd must be"),
        ({"command": ["ls"], "terminate_timeout": -1}, "terminate_timeout"),
    ],
)
def test_invalid_argument_is_rejected(arguments, message):
    with pytest.raises(InvalidArgument, match=message):
        ShellOperator(**arguments)

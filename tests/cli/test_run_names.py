"""`deferral submit --run` with a name that exists."""

from tests.cli.operators import APP

SUBMIT_EXPORT = "submit", f"{APP}:Export", "--run", "nightly", "--arg"


def test_reused_run_name_warns_only_if_arguments_differ(deferral, client):
    first_submit = deferral(*SUBMIT_EXPORT, "table=orders")

    identical_submit = deferral(*SUBMIT_EXPORT, "table=orders")
    conflicting_submit = deferral(*SUBMIT_EXPORT, "table=users")

    assert first_submit.stdout == identical_submit.stdout == conflicting_submit.stdout
    assert "Warning" not in first_submit.stderr + identical_submit.stderr
    assert 'Warning: the run "nightly" already exists' in conflicting_submit.stderr
    assert [client.get(task.id).arguments for task in client.tasks()] == [{"table": "orders"}]


def test_reused_run_name_with_another_class_is_conflict(deferral, client):
    deferral(*SUBMIT_EXPORT, "table=orders")

    assert "nightly" in deferral("submit", f"{APP}:EchoOperator", "--run", "nightly", exit_code=4).stderr
    assert len(client.tasks()) == 1

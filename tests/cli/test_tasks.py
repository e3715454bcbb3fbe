import datetime as dt
import re

import pytest

from tests.cli.operators import Color, EchoOperator, Export, SignalOperator, TimerSensor


def get_ids(result):
    return [task["id"] for task in result.json]


def test_list_filters_by_case_insensitive_states(deferral, harness, url):
    success_id, failed_id, deferred_id = harness.submit_many(
        [EchoOperator(), EchoOperator(fail=True, queue="q"), SignalOperator()], run="night"
    )
    other_id = harness.submit(EchoOperator(task_id="other"))
    harness.run()
    assert get_ids(deferral("tasks", "list", "--json")) == [success_id, failed_id, deferred_id, other_id]
    assert get_ids(deferral("tasks", "list", "--state", "FAILED, Deferred", "--json")) == [
        failed_id,
        deferred_id,
    ]
    assert get_ids(deferral("tasks", "--state", "success", "--run", "night", "--json")) == [success_id]
    assert get_ids(deferral("tasks", "list", "--queue", "q", "--json")) == [failed_id]
    assert get_ids(deferral("tasks", "list", "--task-id", "other", "--json")) == [other_id]
    assert "up_for_retry" in deferral("tasks", "list", "--state", "done", exit_code=2).stderr
    counts = deferral("tasks", "counts", "--run", "night", "--json").json
    assert (counts["success"], counts["deferred"], counts["aborted"]) == (1, 1, 0)


def test_list_reports_truncation(deferral, client):
    client.submit_many([EchoOperator() for _ in range(3)])
    truncated_result, complete_result = (
        deferral("tasks", "--limit", 2, "--json"),
        deferral("tasks", "--limit", 3, "--json"),
    )
    assert (get_ids(truncated_result), "--all" in truncated_result.stderr, complete_result.stderr) == (
        [2, 3],
        True,
        "",
    )
    assert get_ids(deferral("tasks", "--limit", 2, "--all", "--json")) == [1, 2, 3]


def test_table_has_one_aligned_line_per_task(deferral, harness):
    harness.submit_many(
        [EchoOperator(task_id="輸出", value="two\nlines", fail=True), SignalOperator(signal_timeout=90)]
    )
    harness.run()
    header, failed_row, deferred_row = deferral("tasks").stdout.splitlines()
    assert header.index("STATE") == deferred_row.index("deferred") == failed_row.index("failed") + 2
    assert failed_row.endswith(r"ValueError: two\nlines")
    assert deferred_row.endswith("1 of 4; trigger_timeout in 1m30s")


def test_option_is_read_from_environment_variable(deferral, client, monkeypatch):
    client.submit_many([EchoOperator(), EchoOperator()])
    client.cancel(1)
    monkeypatch.setenv("DEFERRAL_JSON", "1")
    monkeypatch.setenv("DEFERRAL_STATE", "failed, aborted")
    assert get_ids(deferral("tasks", "list")) == [1]
    assert get_ids(deferral("tasks", "list", "--state", "scheduled")) == [2]


def test_show_lists_deadlines_and_marks_nearest(deferral, harness, url):
    id, submitted_at = harness.submit(TimerSensor(execution_timeout=600, timeout=86_400)), harness.now
    harness.run()
    assert deferral("tasks", "show", id, "--json").json["deadlines"] == [
        {
            "reason": reason,
            "at": (submitted_at + dt.timedelta(seconds=seconds)).isoformat(),
            "winner": seconds == 600,
            "status": "pending",
        }
        for reason, seconds in (
            ("execution_timeout", 600),
            ("trigger_timeout", 7200),
            ("sensor_timeout", 86_400),
        )
    ]
    assert re.findall(r"(\w+) .*<- (\w+)", deferral("tasks", "show", id).stdout) == [
        ("execution_timeout", "nearest")
    ]


def test_show_marks_fired_deadline_and_prints_timeline(deferral, harness):
    id = harness.submit(SignalOperator(signal_timeout=5, execution_timeout=600))
    harness.wait(id)
    output = deferral("tasks", "show", id).stdout
    assert re.findall(r"(\w+) .*<- (\w+)", output) == [("trigger_timeout", "fired")]
    timeline = [line.split()[3] for line in output.partition("Timeline\n")[2].splitlines()[1:]]
    assert timeline == ["scheduled", "running", "deferred", "scheduled", "running", "timed_out"]


def test_long_timeline_retains_first_and_last_entries(deferral, harness):
    id = harness.submit(EchoOperator(fail=True, retries=30, retry_delay=1))
    harness.wait(id)
    output = deferral("tasks", "show", id).stdout
    assert "submitted" in output and "(43 more in --json)" in output and re.search(r" 31 +failed", output)


def test_json_output_represents_non_json_values(deferral, harness):
    value = {
        1: {Color.RED},
        "at": dt.date(2030, 1, 31),
        "raw": b"\xff",
        "nan": float("nan"),
        "surrogate": "\ud800",
    }
    harness.wait(id := harness.submit(EchoOperator(value=value)))
    result = deferral("tasks", "show", id, "--json").json["result"]
    assert result == {"1": ["r"], "at": "2030-01-31", "raw": r"\xff", "nan": "nan", "surrogate": "\ud800"}


def collect_task_output(deferral, id, *options):
    commands = [["list"], ["show", id], ["logs", id], ["logs", id, "--follow"], ["cancel", id]]
    return "".join(deferral("tasks", *command, *options).stdout for command in commands)


@pytest.mark.parametrize("should_fail", [False, True])
def test_control_characters_in_task_text_are_escaped(deferral, harness, should_fail):
    harness.wait(
        id := harness.submit(
            EchoOperator(value="\x1b[2J\x9b\r\u202e\ud800[bold]x[/]", fail=should_fail, task_id="[red]")
        )
    )
    output = collect_task_output(deferral, id)
    assert all(line.isprintable() for line in output.split("\n"))
    assert r"\x1b[2J" in output and "[bold]x[/]" in output and "[red]" in output


@pytest.mark.parametrize("options", [[], ["--json"]])
@pytest.mark.parametrize("should_fail", [False, True])
def test_secrets_are_masked_in_all_output(deferral, harness, should_fail, options):
    value = {
        "message": "it is hunter2",
        "hunter2": b"hunter2",
        "dsn": "mysql://u:swordfish@h/d",
        "label": "public",
    }
    harness.wait(
        id := harness.submit(
            EchoOperator(value=value, password="hunter2", fail=should_fail), key="x://u:swordfish@h"
        )
    )
    output = (
        collect_task_output(deferral, id, *options)
        + deferral("tasks", "wait", id, *options, exit_code=int(should_fail)).stdout
    )
    assert "hunter2" not in output and "swordfish" not in output
    assert "public" in output and "it is ***" in output


def test_logs_are_grouped_by_try(deferral, harness, url):
    id = harness.submit(SignalOperator(signal_timeout=1, retries=1))
    harness.wait(id)
    assert re.findall(r"deferring.*|---.*", deferral("tasks", "logs", id).stdout) == [
        "deferring on try 1",
        "--- try 2 ---",
        "deferring on try 2",
    ]
    assert deferral("tasks", "logs", id, "--try", 2, "--json").json[0]["text"] == "deferring on try 2"
    assert re.match(r"[\d-]{10} [\d:.]{12} deferring", deferral("tasks", "logs", id, "--timestamps").stdout)
    assert "no try 3" in deferral("tasks", "logs", id, "--try", 3, exit_code=3).stderr


@pytest.mark.parametrize(("payload", "event"), [('{"by": "ann"}', {"by": "ann"}), ("ann", "ann"), ("5", 5)])
def test_signal_resumes_task_with_payload(deferral, harness, payload, event):
    id = harness.submit(SignalOperator())
    harness.run()
    assert 'It is currently waiting for "go"' in deferral("signal", id, "og").stdout
    deferral("signal", id, "go", "--payload", '{"by": ', exit_code=2)
    deferral("signal", id, "go", "--payload", payload)
    assert harness.wait(id).result == event
    assert "already ended" in deferral("signal", id, "go", exit_code=4).stderr


def test_cancel_with_unknown_id_cancels_no_task(deferral, harness):
    first_id, second_id = harness.submit_many([SignalOperator(), SignalOperator()])
    harness.run()
    assert deferral("tasks", "cancel", first_id, 99, exit_code=3).stderr == "Error: there is no task 99\n"
    assert harness.get(first_id).state == "deferred"
    deferral("tasks", "cancel", first_id, second_id)
    assert [harness.wait(id).state for id in (first_id, second_id)] == ["aborted", "aborted"]
    assert "already ended as aborted" in deferral("tasks", "cancel", first_id).stdout


def test_clear_with_try_number_is_idempotent(deferral, harness):
    upstream, downstream = Export(table="a"), Export(table="b")
    upstream >> downstream
    upstream_id, downstream_id = harness.submit_many([upstream, downstream])
    for _ in range(2):
        harness.run()
        deferral("tasks", "clear", upstream_id, "--downstream", "--try", 1)
    assert [harness.wait(id).try_number for id in (upstream_id, downstream_id)] == [2, 2]


def test_runs_are_listed_and_cancelled(deferral, harness):
    _, deferred_id = harness.submit_many([EchoOperator(), SignalOperator()], run="night")
    harness.run()
    assert re.search(r"night .* 1 deferred, 1 success", deferral("runs").stdout)
    assert deferral("runs", "cancel", "night", "--json").json == {"cancelled": [deferred_id]}
    deferral("runs", "cancel", "day", exit_code=3)


def test_pools_are_set_and_listed(deferral, harness):
    deferral("pools", "set", "warehouse", 2)
    harness.submit(SignalOperator(pool="warehouse"))
    harness.run()
    assert deferral("pools", "--json").json == [{"name": "warehouse", "size": 2, "used": 1}]
    assert deferral("pools", "list").stdout.split()[3:] == ["warehouse", "2", "1"]

import datetime as dt
import io
import json
import sys
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import pytest

from deferral import Engine
from tests.cli.operators import APP, Color, DateRange, SignalOperator

ANNOTATED, EXPORT = f"{APP}:AnnotatedOperator", f"{APP}:Export"
EXPECTED_DATETIME = dt.datetime(2030, 1, 31, 9, tzinfo=dt.UTC)


@pytest.mark.parametrize(
    ("argument", "expected"),
    [
        ("text=007", "007"),
        ("text= a=b, [c] ", " a=b, [c] "),
        ("count= 12 ", 12),
        ("ratio=2", 2.0),
        ("flag=False", False),
        ("flag=YES", True),
        ("price=0.10", Decimal("0.10")),
        ("price=None", None),
        ("day=2030-01-31", dt.date(2030, 1, 31)),
        ("timestamp=2030-01-31T10:00+01:00", EXPECTED_DATETIME),
        ("timestamp=2030-01-31 09:00:00 UTC", EXPECTED_DATETIME),
        ("timestamp=2030-01-31T09:00Z", EXPECTED_DATETIME),
        ("timestamp=2030-01-31 10:00:00 +01:00", EXPECTED_DATETIME),
        ("timestamp=20300131t0900z", EXPECTED_DATETIME),
        ("day=2030-W05-4", dt.date(2030, 1, 31)),
        ("time_of_day=09:30+00:00", dt.time(9, 30, tzinfo=dt.UTC)),
        ("delay=2h30m", dt.timedelta(minutes=150)),
        ("path=~/in.csv", Path.home() / "in.csv"),
        (f"uuid={UUID(int=7)}", UUID(int=7)),
        ("color=green", Color.GREEN),
        ("color=r", Color.RED),
        ("mode=SLOW", "slow"),
        ("sizes=1, 2,3", [1, 2, 3]),
        ("sizes=[4]", [4]),
        ("pair=a,2", ("a", 2.0)),
        ('limits={"a": "5m"}', {"a": dt.timedelta(minutes=5)}),
        ("sql=SELECT a, b", "SELECT a, b"),
        ('sql=["a", "b"]', ["a", "b"]),
        ("sql=[draft] report", "[draft] report"),
        ("label=none", "none"),
        ("label:=null", None),
        ("unresolved:=3", 3),
        ('untyped={"a": [1.5, null]}', {"a": [1.5, None]}),
        ("untyped=1.10", "1.10"),
        ("untyped=orders", "orders"),
        ("version=2.0", "2.0"),
        ("execution-timeout=PT5M", dt.timedelta(minutes=5)),
        ("retries=3", 3),
    ],
)
def test_argument_is_converted_by_annotation(deferral, client, argument, expected):
    (stored_value,) = client.get(
        int(deferral("submit", ANNOTATED, "--arg", argument).stdout)
    ).arguments.values()
    assert (stored_value, type(stored_value)) == (expected, type(expected))


def test_dataclass_is_built_from_json(deferral, client):
    task = client.get(int(deferral("submit", ANNOTATED, "-a", 'date_range={"start": "2030-01-31"}').stdout))
    assert task.arguments == {"date_range": vars(DateRange(dt.date(2030, 1, 31)))}


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ([ANNOTATED, "-a", "count=1.5"], 'count must be an integer, as in 1200, not "1.5"'),
        ([ANNOTATED, "-a", "count=5.000"], "count must be an integer"),
        ([ANNOTATED, "-a", "ratio=nan"], "ratio must be a number"),
        ([ANNOTATED, "-a", "flag=maybe"], "flag must be true or false"),
        ([ANNOTATED, "-a", "timestamp=2030-01-31T09:00"], "timestamp must be a datetime with a time zone"),
        ([ANNOTATED, "-a", "timestamp=now"], "timestamp must be a datetime"),
        ([ANNOTATED, "-a", "timestamp=2030-01-31"], "timestamp must be a datetime"),
        ([ANNOTATED, "-a", "day=2030-01"], "day must be a date"),
        ([ANNOTATED, "-a", "day=2030-01-31T09:00Z"], "day must be a date"),
        ([ANNOTATED, "-a", "day=P1D/2030-01-31"], "day must be a date"),
        ([ANNOTATED, "-a", "color=blue"], "color must be one of g, r"),
        ([ANNOTATED, "-a", "sizes=1,x"], "sizes[1] must be an integer"),
        ([ANNOTATED, "-a", "pair=a"], "pair must be 2 values"),
        ([ANNOTATED, "-a", "untyped={'a': 1}"], "untyped: invalid JSON"),
        ([ANNOTATED, "-a", "date_range={}"], "DateRange requires a value for date_range.start"),
        ([ANNOTATED, "-a", "execution_timeout=-1"], "execution_timeout must be zero or more"),
        ([ANNOTATED, "-a", "retrys=1"], 'did you mean "retries"?'),
        ([ANNOTATED, "-a", "count"], "NAME=VALUE"),
        ([ANNOTATED, "-a", "count=1", "-a", "count=2"], "is repeated"),
        ([ANNOTATED, "-a", "pool=missing"], "deferral pools set"),
        ([ANNOTATED, "--timeout", "5"], "execution_timeout"),
        ([ANNOTATED, "--run", "r", "--key", "k"], "apply to a single task"),
        ([ANNOTATED, "--upstream", ""], "the value is empty"),
        ([EXPORT], "Export requires a value for table"),
        ([EXPORT, "-a", "table=forbidden"], "cannot build Export: PermissionError: access denied"),
        ([f"{APP}:Exprot"], 'did you mean "Export"?'),
        ([f"{APP}:DateRange"], "not a subclass of BaseOperator"),
        (["jobs.py"], "MODULE:CLASS"),
        ([], "--from"),
    ],
)
def test_invalid_input_is_reported_and_stores_no_task(deferral, client, arguments, expected_message):
    assert expected_message in deferral("submit", *arguments, exit_code=2).stderr
    assert client.tasks() == []


def test_rejected_secret_is_not_echoed(deferral):
    assert "hunter2" not in deferral("submit", ANNOTATED, "-a", "pin_secret=hunter2", exit_code=2).stderr


def test_constructor_output_is_excluded_from_stdout(deferral):
    assert deferral("submit", EXPORT, "-a", "table=a", "--json").json == {"id": 1}


def test_key_upstream_start_and_owner_options_are_applied(deferral, client):
    upstream_id = client.submit(SignalOperator())
    options = "--key", "k", "--upstream", upstream_id, "--owner", "ann"
    id = int(deferral("submit", f"{APP}.SignalOperator", *options).stdout)
    assert int(deferral("submit", f"{APP}.SignalOperator", *options).stdout) == id
    assert (client.upstream(id), client.subscribers(id)) == ([upstream_id], ["ann"])
    assert f"held by task {id}" in deferral("submit", ANNOTATED, "--key", "k", exit_code=4).stderr
    absolute_start_id = deferral("submit", ANNOTATED, "--start-at", "2130-01-31T09:00Z").stdout.strip()
    assert (
        deferral("tasks", "show", absolute_start_id, "--json").json["why"]
        == "its start_at is 2130-01-31 09:00:00 UTC"
    )
    relative_start_id = deferral("submit", ANNOTATED, "--start-at", "2h").stdout.strip()
    assert "start_at" in deferral("tasks", "show", relative_start_id, "--json").json["why"]


ROWS = [{"table": "orders", "rows": 2}, {"table": "café\u2028", "rows": 3}]
LINES = [json.dumps(row, ensure_ascii=False) for row in ROWS]


@pytest.mark.parametrize(
    "text",
    {
        "json lines": "\n".join(LINES) + "\n",
        "windows": "\ufeff" + "\r\n".join(LINES),
        "blank lines": "\n\n" + "  \n\n".join(LINES) + "\n\n",
        "indented": "\n".join(json.dumps(row, indent=2) for row in ROWS),
        "array": json.dumps(ROWS, indent=2),
        "quoted numbers": "\n".join(json.dumps(row | {"rows": str(row["rows"])}) for row in ROWS),
        "float numbers": "\n".join(json.dumps(row | {"rows": float(row["rows"])}) for row in ROWS),
    }.values(),
)
def test_equivalent_file_formats_submit_same_tasks(deferral, client, text):
    Path("tasks.jsonl").write_bytes(text.encode())
    assert deferral("submit", EXPORT, "--from", "tasks.jsonl").stdout == "1\n2\n"
    assert [task.arguments for task in client.tasks()] == ROWS


@pytest.mark.parametrize(
    ("line", "expected_message"),
    [
        (b'{"table": "a"', "invalid JSON"),
        (b'{"table": "a", "table": "b"}', "'table' is a duplicate key"),
        (b'{"table": "a", "rows": NaN}', "NaN is not a JSON value"),
        (b'{"table": "a", "rows": true}', "rows must be an integer"),
        (b'{"table": null}', "table must be a string"),
        (b'{"table": "caf\xe9"}', "not UTF-8"),
        (b'"orders"', "must be a JSON object"),
        (b'{"table": "a", "pool": "missing"}', 'no pool named "missing"'),
        (b'{"table": "%b"}' % (b"x" * 2**20), "over 1 MiB"),
        (b'{"class": "this.Zen"}', "pass its module with --app"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_invalid_line_is_reported_and_stores_no_task(deferral, client, line, expected_message):
    Path("tasks.jsonl").write_bytes(b'{"table": "a"}\n\n' + line + b'\n{"table": "b"}\n')
    error = deferral("submit", EXPORT, "--from", "tasks.jsonl", exit_code=2).stderr
    assert "tasks.jsonl, line 3: " in error and expected_message in error
    assert client.tasks() == [] and "this" not in sys.modules


@pytest.mark.parametrize(
    "file_content",
    [
        b"table,rows\norders,2\n",
        b'"table";"rows"\r\n"orders";"2"\r\n',
        b"1,orders\n",
        b"\xef\xbb\xbftable\trows\n",
        b"table\ncaf\xe9\n",
        b"- table: orders\n",
    ],
)
def test_csv_and_other_formats_are_rejected_with_accepted_formats(deferral, client, file_content):
    Path("tasks.csv").write_bytes(file_content)
    error = deferral("submit", EXPORT, "--from", "tasks.csv", exit_code=2).stderr
    assert "tasks.csv" in error and "accepts JSON Lines" in error and "JSON array of objects" in error
    assert client.tasks() == []


@pytest.mark.parametrize("file", ["/dev/zero", "-"])
def test_infinite_input_is_rejected_at_size_limit(deferral, monkeypatch, file):
    with open("/dev/zero") as stream:
        monkeypatch.setattr("sys.stdin", stream)
        assert "larger than 64 MiB" in deferral("submit", EXPORT, "--from", file, exit_code=2).stderr


def test_task_limit_is_checked_before_any_task_is_built(deferral, monkeypatch):
    monkeypatch.setattr("deferral.cli.json_input.MAX_TASK_COUNT", 2)
    Path("tasks.jsonl").write_text('{"unknown": 1}\n' * 3)
    assert "more than 2 tasks" in deferral("submit", EXPORT, "--from", "tasks.jsonl", exit_code=2).stderr
    Path("tasks.jsonl").write_text('{"table": "a"}\n' * 2)
    assert deferral("submit", EXPORT, "--from", "tasks.jsonl").stdout == "1\n2\n"


def test_excessive_nesting_is_reported_with_line_number(services, db, client):
    # Uses a subprocess, because pytest's finalizers would fail if they ran on the exhausted stack.
    process = services.run_command(
        "submit", EXPORT, "--from", "-", db=db, input='{"table": "a"}\n' + "[" * 100_000
    )
    assert process.returncode == 2 and "standard input, line 2: invalid JSON" in process.stderr
    assert client.tasks() == []


def test_empty_or_missing_file_is_rejected(deferral, client):
    assert (
        "cannot read tasks.jsonl" in deferral("submit", EXPORT, "--from", "tasks.jsonl", exit_code=2).stderr
    )
    Path("tasks.jsonl").touch()
    assert "no task" in deferral("submit", EXPORT, "--from", "tasks.jsonl", "--run", "r", exit_code=2).stderr
    assert client.runs() == []


def test_records_specify_classes_and_share_arguments_and_run(deferral, client, monkeypatch, url):
    lines = f'{{"class": "{EXPORT}", "table": "a"}}\n'
    lines += f'{{"class": "{ANNOTATED}", "queue": "dedicated", "price": 0.10}}'
    for _ in range(2):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(lines.encode())))
        result = deferral("submit", "--from", "-", "--app", APP, "-a", "queue=night", "--run", "r", "--json")
        assert result.json == [{"id": 1}, {"id": 2}]
    export_task, annotated_task = client.tasks(run="r")
    assert (export_task.queue, annotated_task.queue, str(annotated_task.arguments["price"])) == (
        "night",
        "dedicated",
        "0.10",
    )


def test_wait_exits_with_zero_only_if_every_task_succeeds(deferral, db):
    Path("tasks.jsonl").write_text('{"table": "a"}\n{"table": "failing"}\n')
    with Engine(db):
        assert deferral("submit", EXPORT, "-a", "table=a", "--wait", "--json").json["result"] == "a"
        assert (
            "disk unavailable"
            in deferral("submit", EXPORT, "-a", "table=failing", "--wait", exit_code=1).stdout
        )
        reports = deferral("submit", EXPORT, "--from", "tasks.jsonl", "--wait", "--json", exit_code=1).json
    assert [task["state"] for task in reports] == ["success", "failed"]


def test_wait_timeout_prints_diagnosis_and_does_not_cancel(deferral, client, monkeypatch):
    monkeypatch.setattr("deferral.cli.follow._DIAGNOSIS_DELAY_SECONDS", 0)
    result = deferral("submit", ANNOTATED, "--wait", "--timeout", "50ms", exit_code=124)
    assert result.stderr.count("no scheduler is running") == 1
    assert client.get(1).state == "scheduled"

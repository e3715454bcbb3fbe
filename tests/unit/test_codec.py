"""Values round-trip with their types, or are rejected with a descriptive error."""

import dataclasses
import datetime as dt
import enum
import sys
from decimal import Decimal
from pathlib import Path
from zoneinfo import ZoneInfo

import pendulum
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deferral import Unreadable, UnreadableValue, UnstorableValue
from deferral.model.codec import MAX_RESULT_SIZE, MIB, decode, encode


class Color(enum.Enum):
    RED = 1
    BLUE = ("b", 2)


class Size(enum.StrEnum):
    SMALL = "small"


class Access(enum.IntFlag):
    READ = 1
    WRITE = 2


@dataclasses.dataclass(frozen=True, slots=True)
class Job:
    name: object
    tags: tuple = ()


@dataclasses.dataclass
class Price:
    cents: int

    def __post_init__(self):
        self.cents *= 100


def round_trip(value):
    return decode(encode(value, "the value"))


def get_typed_form(value):
    """Return `value` with explicit types, since 1 == 1.0 == True."""
    if isinstance(value, dict):
        return dict, [(get_typed_form(key), get_typed_form(item)) for key, item in value.items()]
    if isinstance(value, list | tuple):
        return type(value), [get_typed_form(item) for item in value]
    if isinstance(value, set | frozenset):
        return type(value), sorted(repr(get_typed_form(item)) for item in value)
    if isinstance(value, Job):
        return Job, get_typed_form(value.name)
    return type(value), repr(value)


zones = st.sampled_from(
    [None, dt.UTC, dt.timezone(dt.timedelta(hours=-3.5)), ZoneInfo("Europe/Berlin"), ZoneInfo("Asia/Tokyo")]
)
scalars = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(),
    st.text(),
    st.sampled_from(["$", "v", "c"]),
    st.binary(),
    st.datetimes(timezones=zones),
    st.times(timezones=zones),
    st.dates(),
    st.timedeltas(),
    st.decimals(allow_nan=False),
    st.uuids(),
    st.text().map(Path),
    st.sampled_from([*Color, *Size, Access.READ | Access.WRITE]),
)
keys = scalars | st.tuples(scalars, scalars) | st.builds(Job, scalars) | st.frozensets(scalars, max_size=2)
values = st.recursive(
    scalars,
    lambda children: st.one_of(
        st.lists(children),
        st.lists(children).map(tuple),
        st.sets(keys, max_size=4),
        st.dictionaries(st.text(), children),
        st.dictionaries(keys, children),
        st.builds(Job, children),
    ),
    max_leaves=12,
)


@settings(max_examples=200)
@given(values)
def test_storable_value_round_trips_through_ascii(value):
    text = encode(value, "the value")
    assert text.isascii() and "\0" not in text
    assert get_typed_form(decode(text)) == get_typed_form(value)


@pytest.mark.parametrize(
    "value",
    [
        "nul \0 and a lone surrogate \ud800",
        2**200,
        float("nan"),
        -0.0,
        Decimal("1.10"),
        {"$": "datetime", "v": "not a tag"},
        {1: "integer", "1": "text"},
        dt.datetime(2025, 10, 26, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Berlin")),
        pendulum.datetime(2025, 10, 26, 2, 30, tz="Europe/Berlin", fold=0),
        pendulum.datetime(2025, 10, 26, 2, 30, tz="Europe/Berlin", fold=1),
        pendulum.parse("2025-01-01T00:00:00+05:30"),
        pendulum.date(2024, 2, 29),
        pendulum.duration(years=1, months=2, days=10, hours=5, microseconds=7),
        -pendulum.duration(days=10, hours=5, microseconds=7),
    ],
    ids=ascii,
)
def test_json_and_database_edge_cases_round_trip(value):
    assert get_typed_form(round_trip(value)) == get_typed_form(value)


def test_decode_does_not_run_dataclass_post_init():
    assert round_trip(Price(2)).cents == 200


def test_added_dataclass_field_uses_default():
    old_encoding = encode(Job("a"), "value").replace(',"tags":{"$":"tuple","v":[]}', "")
    assert "tags" not in old_encoding
    assert decode(old_encoding) == Job("a", ())


def test_equal_sets_have_equal_encodings():
    assert list({0, 8}) != list({8, 0})
    assert encode({0, 8}, "value") == encode({8, 0}, "value")


def test_decode_does_not_import_unreferenced_module(tmp_path, monkeypatch):
    (tmp_path / "unloaded.py").write_text("raise SystemExit('imported')")
    monkeypatch.syspath_prepend(tmp_path)
    text = encode([Color.RED], "value").replace(__name__, "unloaded")
    with pytest.raises(UnreadableValue, match=r"unloaded:Color is not loaded.*import its module"):
        decode(text)
    assert isinstance(decode(text, lenient=True)[0], Unreadable)
    assert "unloaded" not in sys.modules


def test_enum_tag_rejects_non_enum_class():
    with pytest.raises(UnreadableValue):
        decode(encode(Color.RED, "value").replace(f"{__name__}:Color", "builtins:str"))


def test_encode_error_names_path_type_and_fix():
    with pytest.raises(UnstorableValue, match=r"the result\['rows'\]\[1\]: object is not a storable.*JSON"):
        encode({"rows": [1, object()]}, "the result")


@pytest.mark.parametrize("value", [type("Items", (list,), {})(), range(3), print, Job])
def test_unsupported_type_is_rejected(value):
    with pytest.raises(UnstorableValue, match="not a storable type"):
        encode(value, "value")


def test_local_class_is_rejected():
    class Local(enum.Enum):
        ONE = 1

    with pytest.raises(UnstorableValue, match="move it to the top level"):
        encode(Local.ONE, "value")


@pytest.mark.parametrize(("limit", "formatted_limit"), [(MIB, "1 MiB"), (MAX_RESULT_SIZE, "16 MiB")])
def test_size_limit_is_exact(limit, formatted_limit):
    assert len(encode("x" * (limit - 2), "value", limit)) == limit
    with pytest.raises(UnstorableValue, match=f"over {formatted_limit}; store the data externally"):
        encode("x" * (limit - 1), "value", limit)


def test_oversized_value_is_rejected_without_full_traversal():
    value = ["x" * 1000]
    for _ in range(60):
        value = [value, value]
    with pytest.raises(UnstorableValue, match="over 1 MiB"):
        encode(value, "value")


@pytest.mark.parametrize(
    "wrap_value", [lambda item: [item], lambda item: (item,), lambda item: {1: item}, Job]
)
def test_depth_limit_is_exact(wrap_value):
    value = Job(0, None) if wrap_value is Job else wrap_value(0)
    for _ in range(99):
        value = wrap_value(value)
    assert round_trip(value) == value
    with pytest.raises(UnstorableValue, match="exceeds 100 levels"):
        encode(wrap_value(value), "value")


def test_cyclic_value_is_rejected():
    value = []
    value.append(value)
    with pytest.raises(UnstorableValue, match="contains itself"):
        encode(value, "value")

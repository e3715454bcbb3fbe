"""Library types, models and registered types round-trip with their types."""

import builtins
import collections
import datetime as dt
import functools
import ipaddress
import json
import re
import subprocess
import sys
from fractions import Fraction
from typing import Annotated, Any, Literal, NamedTuple
from zoneinfo import ZoneInfo

import attrs
import dateutil.tz
import numpy
import pandas
import pendulum
import pydantic
import pytest
import pytz

from deferral import InvalidArgument, Unreadable, UnreadableValue, UnstorableValue, register_encoder
from deferral.authoring.registry import get_defining_modules
from deferral.model.codec import decode, encode
from deferral.monitoring.values import to_masked_json

BERLIN = "Europe/Berlin"
AMBIGUOUS_TIME = dt.datetime(2025, 10, 26, 2, 30)


class Login(NamedTuple):
    user: str
    password: str = "default"


@attrs.frozen(cache_hash=True)
class Price:
    cents: int = attrs.field(converter=lambda units: units * 100, default=1)
    _password: str = attrs.field(alias="code", factory=str)


@attrs.define(slots=False)
class Box[T]:
    item: T

    def __attrs_post_init__(self):
        self.items = [self.item]

    @functools.cached_property
    def handle(self):
        return object()


class Account(pydantic.BaseModel, extra="allow", frozen=True):
    name: str = pydantic.Field(alias="label")
    label: int = pydantic.Field(0, alias="name")
    tags: list[str] = pydantic.Field(default_factory=list)
    _visits: int = 0
    _history: list = pydantic.PrivateAttr(default_factory=list)

    @pydantic.field_validator("name")
    @classmethod
    def add_suffix(cls, name):
        return name + "!"

    def model_post_init(self, context):
        self._visits += 1


class Page[T](pydantic.BaseModel):
    item: T


class Pin(pydantic.Secret[int]):
    pass


class Endpoint(pydantic.BaseModel):
    url: pydantic.HttpUrl
    database: pydantic.PostgresDsn
    key: pydantic.SecretStr
    pin: Pin
    address: pydantic.IPvAnyAddress
    size: pydantic.ByteSize
    created_at: pydantic.AwareDatetime


class Connection:
    def __init__(self, password):
        self.password = password


register_encoder(Connection, encode=vars, decode=lambda fields: Connection(**fields))

ENDPOINT = Endpoint(
    url="https://example.com/a?b=1",
    database="postgresql://user:hunter2@a:1,b:2/db",
    key="hunter2",
    pin=918273,
    address="::1",
    size="1KiB",
    created_at="2030-01-01T00:00:00+02:00",
)
NUMPY_NUMBERS = [numpy.dtype(code).type(1) for code in "?bhilqBHILQefdgFD"]


def round_trip(value):
    return decode(encode(value, "the value"))


@pytest.mark.parametrize(
    "value",
    [
        *NUMPY_NUMBERS,
        numpy.float32(0.1),
        numpy.longdouble(1) / 3,
        numpy.uint64(2**64 - 1),
        numpy.str_("a\0"),
        numpy.bytes_(b"a\0"),
        numpy.datetime64("2030-01-01T00:00:00.000000001"),
        numpy.datetime64("2030-01"),
        numpy.timedelta64(3, "15m"),
        pandas.Timestamp("2030-01-01"),
        pandas.Timestamp("2030-01-01 00:00:00.000000001", tz=BERLIN),
        pandas.Timestamp("2030-01-01", tz="UTC"),
        pandas.Timestamp("2030-01-01 00:00+05:30"),
        pandas.Timestamp("2025-10-26 01:30Z").tz_convert(BERLIN),
        pandas.Timestamp("2030-01-01", tz=pytz.timezone(BERLIN)),
        pandas.Timestamp("2030-01-01", tz=f"dateutil/{BERLIN}"),
        pandas.Timedelta(-1, "ns"),
        pandas.Timedelta(days=2).as_unit("s"),
        collections.Counter({"a": 2, ("b", 1): -1}),
        collections.OrderedDict([("b", 1), ("$", 2)]),
        collections.defaultdict(list, a=[1]),
        collections.defaultdict(None, a=1),
        collections.deque([1, (2,)], maxlen=3),
        1 - 2j,
        Fraction(1, 3),
        re.compile("a+", re.IGNORECASE),
        ipaddress.ip_network("10.0.0.0/8"),
        Login("a", "b"),
        Price(2, code="x"),
        {Price(2): {Login("a")}},
        Box[int](Box(Login("a"))),
        Account(label="a", name=3, other=Login("a")),
        pydantic.RootModel[list[int]]([1]),
        Page(item=1),
        Page[Account](item=Account(label="a")),
        Page[Page[int]](item={"item": 1}),
        Page[dict[str, tuple[int, ...]] | None](item={"a": (1,)}),
        Page[Literal["a", 1]](item="a"),
        Page[Any](item=1),
        Page[None](item=None),
        pydantic.NameEmail("A", "a@example.com"),
        pydantic.SecretBytes(b"a"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_value_round_trips_with_its_type(value):
    text = encode(value, "the value")
    decoded = decode(text)
    assert (type(decoded), decoded, repr(decoded)) == (type(value), value, repr(value))
    assert encode(decoded, "the value") == text
    json.dumps(to_masked_json(decoded, []), allow_nan=False)


def test_missing_values_round_trip():
    assert round_trip(pandas.NaT) is pandas.NaT
    assert round_trip(pandas.NA) is pandas.NA
    assert numpy.isnan(round_trip(numpy.float32("nan")))
    for cls in (numpy.datetime64, numpy.timedelta64):
        assert repr(round_trip(cls("NaT", "ns"))) == repr(cls("NaT", "ns"))


def test_pydantic_field_types_round_trip():
    decoded = round_trip(ENDPOINT)
    assert decoded == ENDPOINT
    assert [type(value) for _, value in decoded] == [type(value) for _, value in ENDPOINT]


def test_pydantic_model_preserves_private_and_unset_fields():
    account = Account(label="a", other=1)
    account._history.append("opened")
    decoded = round_trip(account)
    assert (decoded._visits, decoded._history) == (1, ["opened"])
    assert decoded.model_dump(exclude_unset=True) == {"name": "a!", "other": 1}


def test_generic_model_with_unstorable_type_argument_is_still_equal():
    page = Page[Annotated[int, pydantic.Field(gt=0)]](item=1)
    assert round_trip(page) == page


def test_attrs_instance_preserves_attributes_except_cached_properties():
    box = Box(1)
    handle = box.handle
    decoded = round_trip(box)
    assert decoded.items == [1]
    assert decoded.handle is not handle


# Not a skip, which CI reports as a failure.
if sys.version_info >= (3, 15):

    def test_frozendict_round_trips_as_value_and_key():
        value = builtins.frozendict({builtins.frozendict(a=1): 2})
        assert repr(round_trip(value)) == repr(value)
        assert to_masked_json(builtins.frozendict(password="a"), []) == {"password": "***"}


def test_frozendict_is_unreadable_without_builtin(monkeypatch):
    monkeypatch.delattr(builtins, "frozendict", raising=False)
    assert decode('{"$":"frozendict","v":{"a":1}}', lenient=True).value == {"a": 1}


@pytest.mark.parametrize(
    ("kind", "fields", "expected"),
    [
        ("namedtuple", {"user": "a", "removed": 1}, Login("a")),
        ("attrs", {"removed": 1}, Price()),
        ("pydantic", {"name": "a!", "removed": 1}, Account(label="a")),
    ],
)
def test_added_field_uses_default(kind, fields, expected):
    packed = json.loads(encode(expected, "value")) | {"v": fields}
    assert packed["$"] == kind
    assert decode(json.dumps(packed)) == expected


@pytest.mark.parametrize("value", [Login("a"), Box(1), Account(label="a")])
def test_added_field_without_default_is_unreadable(value):
    with pytest.raises(UnreadableValue, match="define a default for it"):
        decode(json.dumps(json.loads(encode(value, "value")) | {"v": {}}))


@pytest.mark.parametrize(
    "value",
    [
        pytz.timezone(BERLIN).localize(AMBIGUOUS_TIME, is_dst=True),
        pytz.timezone(BERLIN).localize(AMBIGUOUS_TIME, is_dst=False),
        pytz.timezone(BERLIN).localize(dt.datetime(2025, 1, 1)) + dt.timedelta(days=180),
        dt.datetime(2025, 1, 1, tzinfo=pytz.timezone(BERLIN)),
        AMBIGUOUS_TIME.replace(tzinfo=dateutil.tz.gettz(BERLIN)),
        AMBIGUOUS_TIME.replace(tzinfo=dateutil.tz.gettz(BERLIN), fold=1),
        dt.datetime(2025, 1, 1, tzinfo=pendulum.timezone(BERLIN)),
        pendulum.DateTime(2025, 1, 1, tzinfo=dateutil.tz.gettz(BERLIN)),
    ],
    ids=repr,
)
def test_named_zone_preserves_dst_rules(value):
    decoded = round_trip(value)
    assert (type(decoded), decoded, decoded.utcoffset()) == (type(value), value, value.utcoffset())
    instants = [dt.datetime(2026, month, 1, tzinfo=dt.UTC) for month in (1, 7)]
    assert [instant.astimezone(decoded.tzinfo).hour for instant in instants] == [1, 2]


@pytest.mark.parametrize("is_dst", [True, False])
def test_pytz_datetime_decodes_to_zoneinfo_without_pytz(is_dst, monkeypatch):
    value = pytz.timezone(BERLIN).localize(AMBIGUOUS_TIME, is_dst)
    monkeypatch.setitem(sys.modules, "pytz", None)
    decoded = round_trip(value)
    assert (decoded.tzinfo, decoded.timestamp()) == (ZoneInfo(BERLIN), value.timestamp())


@pytest.mark.parametrize(
    ("zone", "expected"),
    [(None, "null"), (pytz.utc, "0.0"), (dateutil.tz.UTC, "0.0"), (ZoneInfo(BERLIN), f'"{BERLIN}"')],
)
def test_datetime_encoding_is_stable(zone, expected):
    text = encode(dt.datetime(2030, 1, 2, tzinfo=zone), "value")
    assert text == f'{{"$":"datetime","v":[[2030,1,2,0,0,0,0],0,{expected}]}}'


@pytest.mark.parametrize(
    ("value", "expected_message"),
    [
        (collections.defaultdict(lambda: 0), r"default_factory.*convert the value with dict\(\)"),
        (collections.namedtuple("Unexported", "a")(1), "assign it to Unexported at the top level"),
        (numpy.arange(2), "ndarray is not a storable type.*register_encoder"),
        (Page(item=[object()]), r"value\['item'\]\[0\]: object is not a storable type"),
    ],
)
def test_encode_error_names_fix(value, expected_message):
    with pytest.raises(UnstorableValue, match=expected_message):
        encode(value, "value")


@pytest.mark.parametrize(
    "packed",
    [
        *(
            {"$": tag, "c": "builtins:list", "v": {}}
            for tag in ("namedtuple", "attrs", "pydantic", "secret", "registered", "unknown")
        ),
        {"$": "numpy", "v": 1, "s": ["zeros"]},
        {"$": "pydantic_url", "v": "a", "s": ["create_model"]},
        {"$": "defaultdict", "v": {}, "s": ["print"]},
    ],
)
def test_stored_data_cannot_select_callable(packed):
    with pytest.raises(UnreadableValue):
        decode(json.dumps(packed))


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (Login("a", "hunter2"), {"user": "a", "password": "***"}),
        (Price(1, code="hunter2"), {"cents": 100, "_password": "***"}),
        (Account(label="a", password="x"), {"name": "a!", "label": 0, "tags": [], "password": "***"}),
        (Connection("hunter2"), {"password": "***"}),
        (Pin(1234), {"secret_value": "***"}),
    ],
)
def test_display_masks_fields_with_or_without_class(value, expected):
    unreadable = decode(encode(value, "value").replace(__name__, "unloaded"), lenient=True)
    assert isinstance(unreadable, Unreadable)
    assert to_masked_json(value, []) == to_masked_json(unreadable, []) == expected


def test_value_is_unreadable_without_its_library(monkeypatch):
    text = encode([numpy.int64(3), pandas.Timestamp("2030-01-01", tz="UTC"), ENDPOINT.key], "value")
    for library in ("numpy", "pandas", "pydantic"):
        monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(UnreadableValue, match="numpy"):
        decode(text)
    count, timestamp, key = to_masked_json(decode(text, lenient=True), [])
    assert (count, timestamp[:10], key) == (3, "2030-01-01", {"secret_value": "***"})


def test_codec_imports_no_optional_library():
    program = (
        "import collections, sys; from deferral.model.codec import decode, encode;"
        "decode(encode([collections.Counter('a'), {1}], 'it'));"
        "assert not {'numpy', 'pandas', 'pydantic', 'attr', 'pytz', 'dateutil'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_registered_type_round_trips():
    (decoded,) = round_trip([Connection(Login("a"))])
    assert (type(decoded), decoded.password) == (Connection, Login("a"))


def test_services_load_module_that_registers_encoder(tmp_path, monkeypatch):
    path = tmp_path / "slice_encoding.py"
    path.write_text("import deferral\ndeferral.register_encoder(slice, encode=str, decode=slice)")
    monkeypatch.syspath_prepend(tmp_path)
    try:
        __import__("slice_encoding")
        assert get_defining_modules()["slice_encoding"] == str(path)
    finally:
        del sys.modules["slice_encoding"]


def test_encoder_and_decoder_errors_are_reported():
    with pytest.raises(UnreadableValue, match=r"cannot rebuild.*Connection: TypeError"):
        decode(encode(Connection("a"), "value").replace("password", "renamed"))
    register_encoder(memoryview, encode=lambda view: 1 / 0, decode=memoryview)
    with pytest.raises(UnstorableValue, match="encoder of memoryview raised ZeroDivisionError"):
        encode(memoryview(b""), "value")


@pytest.mark.parametrize(
    ("cls", "encoder", "expected_message"),
    [(dict, str, "stored form is fixed"), ("Login", str, "must be a class"), (Login, 1, "must be callable")],
)
def test_register_encoder_validates_its_arguments(cls, encoder, expected_message):
    with pytest.raises(InvalidArgument, match=expected_message):
        register_encoder(cls, encode=encoder, decode=str)

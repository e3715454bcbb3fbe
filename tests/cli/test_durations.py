import pytest

from deferral import InvalidArgument
from deferral.cli import durations


@pytest.mark.parametrize(
    ("text", "seconds"),
    {
        "90": 90,
        "0": 0,
        ".5": 0.5,
        "1.5s": 1.5,
        "250ms": 0.25,
        "5m": 300,
        "2h30m": 9000,
        "7d": 604_800,
        " 2H 30M ": 9000,
        "2 hours, 30 min": 9000,
        "1w": 604_800,
        "1:30:00": 5400,
        "PT5M": 300,
        "pt1.5s": 1.5,
        "P1DT2H": 93_600,
        "P2W": 1_209_600,
        "2 hours": 7200,
        "P1.5D": 129_600,
        "P0.1W": 60_480,
        "PT0.25H": 900,
        "PT0.01M": 0.6,
        "PT36H": 129_600,
    }.items(),
)
def test_supported_formats_are_parsed(text, seconds):
    assert durations.parse_duration(text) == seconds


@pytest.mark.parametrize(
    "text",
    [
        "",
        "-5",
        "nan",
        "inf",
        "1,5s",
        "2h30",
        "1:30",
        "5m5m",
        "P1M",
        "P1Y",
        "PT",
        "P",
        "P0.33D",
        "PT4294967297S",
        "PT5S1M",
        "3 months",
        "9" * 10_000,
    ],
    ids=lambda text: text[:10],
)
def test_invalid_or_ambiguous_duration_is_rejected(text):
    with pytest.raises(InvalidArgument, match="2h30m"):
        durations.parse_duration(text)


def test_uppercase_m_is_not_parsed_as_minutes(deferral):
    assert "6m" in deferral("db", "prune", "--older-than", "6M", exit_code=2).stderr


@pytest.mark.parametrize(
    ("seconds", "expected"),
    [(0.0421, "42ms"), (0.9999, "1s"), (1.54, "1.5s"), (59.99, "1m"), (3661, "1h1m"), (604_800, "7d")],
)
def test_duration_is_formatted_with_two_largest_units(seconds, expected):
    assert durations.format_duration(seconds) == expected

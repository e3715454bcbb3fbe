"""An invalid argument is rejected immediately, with an error that names the parameter."""

import datetime as dt
import inspect

import pytest

from deferral import (
    BaseOperator,
    BaseSensorOperator,
    InvalidArgument,
    OperatorOptions,
    SensorOptions,
    TaskDeferralError,
    TaskDeferred,
    TaskTimeout,
    UnstorableValue,
)
from deferral.triggers import DateTimeTrigger, HttpTrigger, PollingTrigger, SignalTrigger, TimeDeltaTrigger

DURATION_PARAMETERS = [
    "execution_timeout",
    "retry_delay",
    "max_retry_delay",
    "kill_grace",
    "poke_interval",
    "timeout",
    "max_wait",
]


class ExportOperator(BaseOperator):
    def collect_result(self, context, event, page=0):
        return event, page

    def resume_without_event(self, context):
        pass


def call_defer(**overrides):
    ExportOperator().defer(
        **{"trigger": SignalTrigger("resume"), "method_name": "collect_result", **overrides}
    )


@pytest.mark.parametrize("name", DURATION_PARAMETERS)
@pytest.mark.parametrize("value", [-1, float("nan"), "invalid"])
def test_invalid_duration_is_rejected(name, value):
    with pytest.raises(InvalidArgument, match=f"^{name} must be"):
        BaseSensorOperator(**{name: value})


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("retries", -1),
        ("retries", 1.5),
        ("priority", 2**31),
        ("task_id", ""),
        ("task_id", "x" * 201),
        ("queue", "two\nlines"),
        ("pool", 3),
        ("mode", "deferred"),
    ],
)
def test_invalid_setting_is_rejected(name, value):
    with pytest.raises(InvalidArgument, match=f"^{name} must be"):
        BaseSensorOperator(**{name: value})


def test_misspelled_trigger_rule_error_has_suggestion():
    with pytest.raises(InvalidArgument, match='did you mean "all_done"'):
        ExportOperator(trigger_rule="alldone")


@pytest.mark.parametrize(
    ("create_trigger", "expected_message"),
    [
        (lambda: TimeDeltaTrigger(-1), "delta must be zero or more"),
        (lambda: DateTimeTrigger(dt.datetime(2030, 1, 1)), "moment has no time zone"),
        (lambda: DateTimeTrigger(dt.date(2030, 1, 1)), "moment must be a datetime"),
        (lambda: SignalTrigger(""), "a signal's name must be"),
        (lambda: HttpTrigger("localhost/ready"), "url must be an http:// or https:// URL"),
        (lambda: PollingTrigger(max_errors=-1), "max_errors must be"),
    ],
)
def test_invalid_trigger_argument_is_rejected(create_trigger, expected_message):
    with pytest.raises(InvalidArgument, match=expected_message):
        create_trigger()


@pytest.mark.parametrize(
    ("overrides", "expected_error", "expected_message"),
    [
        (
            {"method_name": "colect_result"},
            TaskDeferralError,
            'not a method of ExportOperator; did you mean "collect_result"',
        ),
        ({"method_name": "__timeout__"}, TaskDeferralError, "not a method of ExportOperator"),
        (
            {"method_name": "resume_without_event"},
            TaskDeferralError,
            r"cannot be called as .*\(context, event",
        ),
        ({"kwargs": {"pages": 1}}, TaskDeferralError, "pages"),
        ({"kwargs": {"event": 1}}, TaskDeferralError, 'cannot contain "event"'),
        ({"kwargs": {"page": object()}}, UnstorableValue, r"kwargs of defer\(\)\['page'\]"),
        ({"trigger": SignalTrigger}, TaskDeferralError, "must be an instance"),
        ({"timeout": -1}, InvalidArgument, "timeout must be zero or more"),
    ],
)
def test_invalid_defer_argument_raises_immediately(overrides, expected_error, expected_message):
    with pytest.raises(expected_error, match=expected_message):
        call_defer(**overrides)


@pytest.mark.parametrize("error", [TaskDeferred, TaskTimeout])
def test_control_flow_exceptions_are_not_exception_subclasses(error):
    assert not issubclass(error, Exception)


def test_only_operators_can_be_chained():
    with pytest.raises(InvalidArgument, match="must be operators or lists of operators"):
        ExportOperator() >> ExportOperator


def test_option_types_list_every_constructor_parameter():
    operator_names, sensor_names = (
        {
            name
            for name, parameter in inspect.signature(cls.__init__).parameters.items()
            if parameter.kind is parameter.KEYWORD_ONLY
        }
        for cls in (BaseOperator, BaseSensorOperator)
    )
    assert OperatorOptions.__optional_keys__ == operator_names
    assert SensorOptions.__optional_keys__ == operator_names | sensor_names

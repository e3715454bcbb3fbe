"""Changes to an operator between its construction and its first step."""

import dataclasses

import pytest

from deferral import BaseOperator, Conflict, UnstorableValue
from deferral.triggers import PollingTrigger
from tests.harness.operators import NeverReadySensor, OneStepOperator, calls, run_task


class DeleteRowsOperator(BaseOperator):
    transient = ("preview",)

    def __init__(self, *, dry_run=False, tables=None, **kwargs):
        super().__init__(**kwargs)
        self.dry_run, self.tables, self.options = dry_run, tables, {"limit": 10}

    def execute(self, context):
        calls.append((self.dry_run, self.tables, self.options, self.retries))
        raise ConnectionError


@dataclasses.dataclass(eq=False)
class DataclassOperator(BaseOperator):
    dry_run: bool = False

    def __post_init__(self):
        super().__init__()

    def execute(self, context):
        return self.dry_run


def test_attributes_set_before_submit_apply_to_every_try(harness):
    operator = DeleteRowsOperator(tables=["orders"])
    operator.dry_run, operator.retries, operator.preview = True, 1, object()
    operator.tables += ["refunds"]
    operator.options["limit"] = 0

    run_task(harness, operator, 30)

    assert calls == [(True, ["orders", "refunds"], {"limit": 0}, 1)] * 2


def test_attribute_of_dataclass_operator_is_preserved(harness):
    operator = DataclassOperator()
    operator.dry_run = True

    assert run_task(harness, operator).result is True


def test_sensor_parameter_set_before_submit_is_used(harness):
    sensor = NeverReadySensor()
    sensor.poke_interval = 5

    run_task(harness, sensor, 10)

    assert calls == ["poke 0", "poke 5", "poke 10"]


def test_trigger_attribute_set_before_defer_is_preserved(harness):
    class TextTrigger(PollingTrigger):
        text = "default"

        async def poll(self):
            return self.text

    class TriggerMutatingOperator(BaseOperator):
        def execute(self, context):
            trigger = TextTrigger()
            trigger.text = "assigned"
            self.defer(trigger=trigger, method_name="collect_result")

        def collect_result(self, context, event):
            return event

    assert run_task(harness, TriggerMutatingOperator()).result == "assigned"


def test_unstorable_attribute_is_rejected_at_submit(harness):
    operator = DeleteRowsOperator()
    operator.client = object()

    with pytest.raises(UnstorableValue, match=r"set after its construction\['client'\]"):
        harness.submit(operator)


def test_argument_mutated_in_place_retains_original_value_with_warning(harness):
    tables = ["orders"]
    operator = DeleteRowsOperator(tables=tables)
    tables.clear()

    with pytest.warns(UserWarning, match="DeleteRowsOperator.tables was changed in place"):
        run_task(harness, operator)

    assert calls[0][1] == ["orders"]


def test_duplicate_key_with_different_attributes_raises_conflict(harness):
    harness.submit(DeleteRowsOperator(), key="delete")
    operator = DeleteRowsOperator()
    operator.dry_run = True

    with pytest.raises(Conflict, match="other arguments"):
        harness.submit(operator, key="delete")


class AuditMixin:
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.audit_prefix = "audit"


class RegionMixin:
    def __init__(self, region):
        self.region = region


def test_mixin_after_base_class_is_initialized(harness):
    class TrailingMixinOperator(BaseOperator, AuditMixin):
        def execute(self, context):
            return self.audit_prefix

    class TrailingMixinTrigger(PollingTrigger, AuditMixin):
        pass

    assert run_task(harness, TrailingMixinOperator()).result == TrailingMixinTrigger().audit_prefix == "audit"


def test_mixin_with_required_argument_is_initialized_by_subclass(harness):
    class RegionalOperator(BaseOperator, RegionMixin):
        def __init__(self, **kwargs):
            super().__init__(**kwargs)
            RegionMixin.__init__(self, "west")

        def execute(self, context):
            return self.region

    assert run_task(harness, RegionalOperator()).result == "west"


def test_construction_of_base_class_does_not_shadow_later_constructor(harness):
    class NoConstructorOperator(BaseOperator):
        pass

    class CombinedOperator(NoConstructorOperator, OneStepOperator):
        pass

    NoConstructorOperator()

    assert run_task(harness, CombinedOperator("success", 7)).result == 7


def test_unstorable_result_is_not_retried(harness):
    class UnstorableResultOperator(BaseOperator):
        def execute(self, context):
            calls.append("execute")
            return object()

    task = run_task(harness, UnstorableResultOperator(retries=2), 600)

    assert (task.state, task.error.type, calls) == ("failed", "UnstorableValue", ["execute"])

from deferral import BaseOperator
from deferral.service.outbox import Outbox


class PushOperator(BaseOperator):
    def execute(self, context):
        self._step.push_xcom("row_count", 12)
        return self._step.pull_xcom(None, "row_count")[1]


def test_xcom_is_stored_by_flush_with_no_field_update(harness, monkeypatch):
    """A flush can occur between the push and the checkpoint that follows it."""
    monkeypatch.setattr(Outbox, "set_field", lambda *_: None)
    assert harness.wait(harness.submit(PushOperator())).result == 12

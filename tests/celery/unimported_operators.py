"""An operator class that the Celery app does not import."""

from tests.executors.operators import ImmediateOperator


class UnimportedOperator(ImmediateOperator):
    pass

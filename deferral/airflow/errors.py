"""Translates Airflow's exceptions to the engine's."""

import contextlib
from collections.abc import Iterator

from airflow.sdk import exceptions

from deferral.airflow.supervisor import HUMAN_INPUT_FEATURE, build_unsupported_error
from deferral.model.errors import (
    DeferTimeout,
    SensorTimeout,
    TaskDeferralError,
    TaskFailed,
    TaskSkipped,
    TaskTimeout,
)

BRANCHING_SUGGESTION = "submit its DAG with submit_dag, or raise AirflowSkipException in the task"


@contextlib.contextmanager
def translate_exceptions() -> Iterator[None]:
    """Reraise Airflow's exceptions as the engine's. Skips and timeouts omit the cause and its traceback."""
    try:
        yield
    except exceptions.AirflowSkipException as error:
        raise TaskSkipped(str(error)) from None
    except exceptions.AirflowSensorTimeout as error:
        raise SensorTimeout(str(error)) from None
    except exceptions.AirflowTaskTimeout as error:
        raise TaskTimeout(str(error)) from None
    except exceptions.TaskDeferralTimeout as error:
        raise DeferTimeout(str(error)) from None
    except exceptions.TaskDeferralError as error:
        raise TaskDeferralError(str(error)) from error
    except (exceptions.AirflowFailException, exceptions.AirflowTaskTerminated) as error:
        raise TaskFailed(str(error)) from error
    except exceptions.DagRunTriggerException as error:
        suggestion = "submit its tasks with a Client instead"
        raise build_unsupported_error("Triggering a DAG run", suggestion) from error
    except exceptions.DownstreamTasksSkipped as error:
        raise build_unsupported_error("Branching", BRANCHING_SUGGESTION) from error
    except exceptions.TaskAwaitingInput as error:
        raise build_unsupported_error(*HUMAN_INPUT_FEATURE) from error

"""Routes that modify tasks. Each authorizes under the task's row lock, which a new subscriber also needs."""

from collections.abc import Callable
from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException, Query
from starlette.responses import Response

from deferral.model import encryption
from deferral.model.clock import to_microseconds
from deferral.model.errors import Conflict, InvalidArgument
from deferral.model.names import validate_name, validate_optional_name
from deferral.model.states import CANCELLED, State
from deferral.model.transitions import timeouts
from deferral.store import cancel, deadlines, signals, subscriptions
from deferral.store.transaction import Transaction
from deferral.web import serializers
from deferral.web.dependencies import (
    AppState,
    AppStateDependency,
    CurrentPrincipal,
    JsonBody,
    TryNumber,
    require_visible_task,
)
from deferral.web.preconditions import (
    ExpectedDeadline,
    PreconditionDependency,
    check_deadline,
    predict_state_after_clear,
)
from deferral.web.principals import Principal

router = APIRouter(prefix="/api/tasks/{id}")

MAX_TABS_PER_TASK = 200


def _update_task(
    app_state: AppState,
    principal: Principal,
    id: int,
    update: Callable[[Transaction], object],
    result_field: str | None = None,
) -> Response:
    """Respond with the updated task's summary, and with the result of `update` as `result_field`."""

    def run_transaction(transaction: Transaction) -> serializers.JsonObject:
        # Check before locking too, so that an unauthorized principal cannot acquire or time the lock.
        require_visible_task(transaction.connection, id, principal)
        task = transaction.lock_task(id)
        require_visible_task(transaction.connection, id, principal)
        update_result = update(transaction)
        is_subscribed = principal.name in subscriptions.list_principals(transaction.connection, id)
        summary = serializers.serialize_summary(task) | {"subscribed": is_subscribed}
        return summary | {result_field: update_result} if result_field else summary

    content = app_state.database.run_transaction(run_transaction, principal.role)
    return serializers.build_json_response(content)


def _has_exclusive_access(transaction: Transaction, id: int, principal: Principal) -> bool:
    return principal.admin or subscriptions.list_principals(transaction.connection, id) == [principal.name]


def _require_exclusive_access(transaction: Transaction, id: int, principal: Principal, action: str) -> None:
    if not _has_exclusive_access(transaction, id, principal):
        raise HTTPException(403, f"task {id} has other subscribers, so only an admin may {action} it")


@router.post("/cancel")
def cancel_task(
    app_state: AppStateDependency,
    principal: CurrentPrincipal,
    id: int,
    precondition: PreconditionDependency,
    expected_effect: Literal["abort", "unsubscribe"] | None = None,
) -> Response:
    def apply_cancel(transaction: Transaction) -> None:
        precondition.check_task(transaction.lock_task(id))
        is_exclusive = _has_exclusive_access(transaction, id, principal)
        if expected_effect == "unsubscribe" and is_exclusive:
            raise Conflict(f"no one else subscribes to task {id} now, so a cancel would abort it")
        if expected_effect == "abort" and not is_exclusive:
            raise Conflict(f"task {id} now has other subscribers, so a cancel would only unsubscribe you")
        task = cancel.cancel_task(transaction, id, principal.subscriber_filter)
        if expected_effect == "abort" and task.request != CANCELLED and task.state != State.ABORTED:
            raise Conflict(
                f"the outcome of task {id} is already recorded as {task.final_state or task.state}"
            )

    return _update_task(app_state, principal, id, apply_cancel)


@router.post("/clear")
def clear_task(
    app_state: AppStateDependency,
    principal: CurrentPrincipal,
    id: int,
    precondition: PreconditionDependency,
    downstream: bool = False,
    try_number: TryNumber = None,
    expected_effect: Literal["run"] | None = None,
) -> Response:
    def apply_clear(transaction: Transaction) -> None:
        _require_exclusive_access(transaction, id, principal, "clear")
        task = transaction.lock_task(id)
        precondition.check_task(task)
        if expected_effect == "run" and (next_state := predict_state_after_clear(task)).is_final:
            raise Conflict(
                f"the trigger rule of task {id} is not met, so a new try would end as {next_state}"
            )
        cancel.clear_task(transaction, id, downstream, try_number)
        # The affected tasks are known only after the clear. The exception rolls it back.
        if downstream and not all(
            _has_exclusive_access(transaction, cleared_id, principal) for cleared_id in transaction.tasks
        ):
            raise HTTPException(
                403, f"a task downstream of task {id} is not exclusively yours, so only an admin may clear it"
            )

    return _update_task(app_state, principal, id, apply_clear)


@router.post("/extend")
def extend_deadline(
    app_state: AppStateDependency,
    principal: CurrentPrincipal,
    id: int,
    by: float,
    precondition: PreconditionDependency,
    reason: str | None = None,
    expected_deadline: ExpectedDeadline = None,
) -> Response:
    duration, reason = to_microseconds(by, "by"), validate_optional_name(reason, "reason")
    if expected_deadline is not None and reason is None:
        raise InvalidArgument("expected_deadline needs reason, which names the deadline to compare")

    def apply_extension(transaction: Transaction) -> None:
        _require_exclusive_access(transaction, id, principal, "extend")
        precondition.check_task(task := transaction.lock_task(id))
        if reason is not None:
            timestamp = timeouts.get_pending_deadlines(task).get(reason)
            check_deadline(f"the {reason} of task {id}", timestamp, expected_deadline)
        deadlines.extend_deadline(transaction, id, duration, reason, app_state.database.clock.get_timestamp)

    return _update_task(app_state, principal, id, apply_extension)


@router.post("/heartbeat")
def record_heartbeat(
    app_state: AppStateDependency, principal: CurrentPrincipal, id: int, precondition: PreconditionDependency
) -> Response:
    def apply_heartbeat(transaction: Transaction) -> None:
        _require_exclusive_access(transaction, id, principal, "record a heartbeat for")
        precondition.check_task(transaction.lock_task(id))
        deadlines.record_heartbeat(transaction, id)

    return _update_task(app_state, principal, id, apply_heartbeat)


@router.post("/retry-cleanup")
def retry_cleanup(
    app_state: AppStateDependency, principal: CurrentPrincipal, id: int, precondition: PreconditionDependency
) -> Response:
    def apply_retry(transaction: Transaction) -> None:
        _require_exclusive_access(transaction, id, principal, "run the hooks of")
        precondition.check_task(transaction.lock_task(id))
        cancel.retry_cleanup(transaction, id)

    return _update_task(app_state, principal, id, apply_retry)


@router.post("/signals/{name:path}")
def send_signal(
    app_state: AppStateDependency,
    principal: CurrentPrincipal,
    id: int,
    name: str,
    payload: JsonBody,
    try_number: TryNumber = None,
    wait_id: Annotated[int | None, Query(ge=0, lt=2**31)] = None,
    idempotency_key: str | None = None,
) -> Response:
    name = validate_name(name, "a signal's name")
    encoded_payload = encryption.dump_value(payload, "the signal's payload")
    idempotency_key = validate_optional_name(idempotency_key, "idempotency_key")
    signal = signals.Signal(name, encoded_payload, try_number, wait_id, idempotency_key)

    def apply_signal(transaction: Transaction) -> signals.SignalStatus:
        _require_exclusive_access(transaction, id, principal, "signal")
        return signals.send_signal(transaction, id, signal)

    return _update_task(app_state, principal, id, apply_signal, "signal_status")


@router.put("/subscription")
def subscribe_tab(
    app_state: AppStateDependency, principal: CurrentPrincipal, id: int, tab_id: str
) -> Response:
    tab_id = validate_name(tab_id, "tab_id")

    def add_subscription(transaction: Transaction) -> None:
        tab_ids = {tab_id, *subscriptions.list_tab_ids(transaction.connection, id, principal.name)}
        if len(tab_ids) > MAX_TABS_PER_TASK:
            raise Conflict(
                f"{MAX_TABS_PER_TASK} of your tabs subscribe to task {id}; DELETE one of its `tabs`"
            )
        subscriptions.subscribe_tab(transaction, id, principal.name, tab_id)

    return _update_task(app_state, principal, id, add_subscription)


@router.delete("/subscription")
def delete_subscription(
    app_state: AppStateDependency, principal: CurrentPrincipal, id: int, tab_id: str | None = None
) -> Response:
    # An empty tab_id is rejected: as None, a client's unset variable would delete the whole subscription.
    tab_id = validate_optional_name(tab_id, "tab_id")

    def remove_subscription(transaction: Transaction) -> None:
        subscriptions.remove_subscription(transaction, id, principal.name, tab_id)

    return _update_task(app_state, principal, id, remove_subscription)

"""OpenTelemetry spans for each submit, step, wait, trigger, hook and listener. Requires the extra."""

import concurrent.futures
import contextlib
import traceback
from collections.abc import Iterator
from typing import Any

from deferral.authoring.step_wrappers import StepInfo, register_step_wrapper, unregister_step_wrapper
from deferral.authoring.tracing import submit_tracers
from deferral.model.errors import SetupError, TaskTimeout
from deferral.model.secrets import mask_text
from deferral.model.trace_state import TraceState

try:
    from opentelemetry import trace
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
except ImportError:
    raise SetupError(
        'tracing needs the opentelemetry-api package: install the "opentelemetry" extra'
    ) from None

_MAX_FLUSH_WAIT_SECONDS = 0.25
# Not the global propagator, whose baggage may have secrets that would be stored unencrypted.
_propagator = TraceContextTextMapPropagator()
_instrumentations: list[_Instrumentation] = []


def instrument(tracer_provider: trace.TracerProvider | None = None) -> None:
    """Call it in the app, and where tasks are submitted. The default `tracer_provider` is the global one."""
    uninstrument()
    _instrumentations.append(instrumentation := _Instrumentation(tracer_provider))
    register_step_wrapper(instrumentation.trace_step)
    submit_tracers.append(instrumentation.trace_submit)


def uninstrument() -> None:
    while _instrumentations:
        instrumentation = _instrumentations.pop()
        unregister_step_wrapper(instrumentation.trace_step)
        submit_tracers.remove(instrumentation.trace_submit)
        instrumentation.flush_executor.shutdown(wait=False)


class _Instrumentation:
    def __init__(self, provider: trace.TracerProvider | None) -> None:
        self._provider, self._tracer = provider, trace.get_tracer("deferral", tracer_provider=provider)
        self.flush_executor = concurrent.futures.ThreadPoolExecutor(1, "deferral-span-flush")
        # The thread starts now, since a slot exits after a step that leaves a new thread running.
        self._flush: concurrent.futures.Future[Any] = self.flush_executor.submit(lambda: None)
        self._flush.result()

    @contextlib.contextmanager
    def trace_submit(self, task_count: int, run: str | None) -> Iterator[str | None]:
        attributes: dict[str, Any] = {"deferral.task_count": task_count} | (
            {"deferral.run": mask_text(run)} if run else {}
        )
        with self._tracer.start_as_current_span(
            "submit", kind=trace.SpanKind.PRODUCER, attributes=attributes
        ):
            headers: dict[str, str] = {}
            _propagator.inject(headers)
            yield TraceState(headers).dumps() if headers else None

    def trace_step(self, step: StepInfo) -> Iterator[None]:
        state = TraceState({}) if step._trace is None else TraceState.loads(step._trace)
        parent, attributes = _propagator.extract(state.headers), _build_attributes(step)
        if state.wait_started_at is not None and state.wait_ended_at is not None:
            wait_attributes = attributes | {"deferral.kind": "wait", "deferral.trigger": str(state.trigger)}
            wait_span = self._tracer.start_span(
                "wait", parent, attributes=wait_attributes, start_time=state.wait_started_at * 1000
            )
            wait_span.end(max(state.wait_started_at, state.wait_ended_at) * 1000)
        is_method = step.kind in ("step", "hook")
        name = f"{step.operator.rpartition('.')[2]}.{step.name}" if is_method else step.name
        try:
            # The SDK would record an exception's text unmasked.
            with self._tracer.start_as_current_span(
                name,
                parent,
                trace.SpanKind.CONSUMER,
                attributes,
                record_exception=False,
                set_status_on_exception=False,
            ) as span:
                try:
                    yield
                except (Exception, TaskTimeout) as error:
                    _record_error(span, step, error)
                    raise
                except BaseException:  # a stop, or the end of a trigger's wait
                    span.set_attribute("deferral.interrupted", True)
                    raise
        finally:
            self._flush_spans(step.can_block)

    def _flush_spans(self, can_block: bool) -> None:
        """Export now, since slots and runners are killed without running exit handlers.

        An event loop never waits for the export, and a step waits only while the collector keeps up.
        """
        if (
            force_flush := getattr(self._provider or trace.get_tracer_provider(), "force_flush", None)
        ) is None:
            return
        is_idle = self._flush.done()
        if self._flush.running() or self._flush.done():  # otherwise the queued flush includes these spans
            self._flush = self.flush_executor.submit(force_flush)
        if is_idle and can_block:
            concurrent.futures.wait([self._flush], _MAX_FLUSH_WAIT_SECONDS)


def _build_attributes(step: StepInfo) -> dict[str, Any]:
    attributes = {
        "deferral.kind": step.kind,
        "deferral.id": step.id,
        "deferral.label": step.mask_secrets(step.task_id),
        "deferral.operator": step.operator,
        "deferral.try_number": step.try_number,
    }
    return attributes if step.run is None else attributes | {"deferral.run": step.mask_secrets(step.run)}


def _record_error(span: trace.Span, step: StepInfo, error: BaseException) -> None:
    name = type(error).__qualname__
    message, stack = step.mask_secrets([str(error), "".join(traceback.format_exception(error))])
    span.add_event(
        "exception", {"exception.type": name, "exception.message": message, "exception.stacktrace": stack}
    )
    span.set_attribute("error.type", name)
    span.set_status(trace.StatusCode.ERROR, f"{name}: {message}")

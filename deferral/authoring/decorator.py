"""`@task`, which turns a function into an operator."""

import functools
import inspect
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, Self, Unpack, cast, overload

from deferral.authoring.async_operator import BaseAsyncOperator
from deferral.authoring.context import Context
from deferral.authoring.operator import BaseOperator
from deferral.authoring.options import OperatorOptions
from deferral.model.codec import MAX_DEPTH
from deferral.model.errors import InvalidArgument, format_suggestion
from deferral.model.signatures import get_signature

# The stored argument that has the options of one call, which may have the names of parameters.
_OPTIONS_KEY = "task_options"


@dataclass(frozen=True)
class UpstreamResult:
    """The stored placeholder for an argument that is a task: its index in `_argument_tasks`."""

    index: int


class FunctionTask[R](BaseOperator, Any):  # type: ignore[misc]
    """One call of a `@task` function. For the type checker, it can be passed as any argument of another."""

    _function: ClassVar[Callable[..., Any]]
    _signature: ClassVar[inspect.Signature]
    _default_options: ClassVar[OperatorOptions]

    def __init__(self, /, **kwargs: Any) -> None:
        """`kwargs` are the function's arguments by parameter name, and any of the operator's options."""
        self._function_arguments = {
            name: kwargs.pop(name) for name in self._signature.parameters if name in kwargs
        }
        call_options = kwargs.pop(_OPTIONS_KEY, {})
        super().__init__(**{**self._default_options, **call_options, **kwargs})

    @property
    def output(self) -> R:
        """This task, typed as its result, so that the type checker verifies it as an argument."""
        return cast(R, self)

    def execute(self, context: Context) -> Any:
        arguments = self._function_arguments
        if self._argument_positions:
            upstream, positions = context["upstream"], self._argument_positions
            ids = list(upstream)
            arguments = _replace_values(
                arguments, UpstreamResult, lambda result: upstream[ids[positions[result.index]]]
            )
        call = inspect.BoundArguments(self._signature, arguments)
        call.apply_defaults()
        return type(self)._function(*call.args, **call.kwargs)


async def _execute_async(self: FunctionTask[Any], context: Context) -> Any:
    return await FunctionTask.execute(self, context)


class TaskFunction[**P, R]:
    """A decorated function. A call returns an operator, and `function` is the original."""

    def __init__(
        self, operator_class: type[FunctionTask[R]], function: Callable[P, Any], options: OperatorOptions
    ) -> None:
        functools.update_wrapper(self, function)
        self.operator_class, self.function, self._options = operator_class, function, options

    def with_options(self, **options: Unpack[OperatorOptions]) -> Self:
        """Return a copy whose calls override these options, such as `task_id`."""
        return type(self)(self.operator_class, self.function, _validate_options({**self._options, **options}))

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> FunctionTask[R]:
        cls = self.operator_class
        try:
            arguments = dict(cls._signature.bind(*args, **kwargs).arguments)
        except TypeError as error:
            raise TypeError(f"{cls.__name__}(): {error}") from None
        argument_tasks: list[BaseOperator] = []

        def add_argument_task(operator: BaseOperator) -> UpstreamResult:
            argument_tasks.append(operator)
            return UpstreamResult(len(argument_tasks) - 1)

        arguments = _replace_values(arguments, BaseOperator, add_argument_task)
        operator: FunctionTask[R] = cls(
            **arguments, **({_OPTIONS_KEY: self._options} if self._options else {})
        )
        if argument_tasks:
            operator.__dict__["_argument_tasks"] = argument_tasks
            argument_tasks >> operator
        return operator


def _replace_values[T](value: Any, cls: type[T], replace: Callable[[T], Any], depth: int = 0) -> Any:
    """Replace each instance of `cls` in nested lists, tuples and dicts, up to the codec's depth."""
    if isinstance(value, cls):
        return replace(value)
    if depth < MAX_DEPTH and type(value) in (list, tuple):
        return type(value)([_replace_values(item, cls, replace, depth + 1) for item in value])
    if depth < MAX_DEPTH and type(value) is dict:
        return {key: _replace_values(item, cls, replace, depth + 1) for key, item in value.items()}
    return value


def _validate_options(options: OperatorOptions) -> OperatorOptions:
    for name in options.keys() - OperatorOptions.__optional_keys__:
        raise InvalidArgument(
            f"{name} is not an option of a task{format_suggestion(name, OperatorOptions.__optional_keys__)}"
        )
    BaseOperator(**options)
    return options


def _create_operator_class(function: Callable[..., Any], options: OperatorOptions) -> Any:
    if not inspect.isfunction(function) or function.__name__ == "<lambda>":
        raise InvalidArgument(
            f"@task decorates a named function, not {function!r:.80}; pass options by keyword"
        )
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise InvalidArgument(f"the task {function.__name__} must return its result, not yield it")
    signature = get_signature(function)
    if _OPTIONS_KEY in signature.parameters:
        raise InvalidArgument(
            f'the parameter name "{_OPTIONS_KEY}" of {function.__name__} is reserved; rename it'
        )

    def initialize_task(self: Any, /, **kwargs: Any) -> None:
        FunctionTask.__init__(self, **kwargs)

    cast(Any, initialize_task).__signature__ = _build_constructor_signature(signature)
    namespace = {
        "__module__": function.__module__,
        "__qualname__": function.__qualname__,
        "__doc__": function.__doc__,
        "__init__": initialize_task,
        "_function": function,
        "_signature": signature,
        "_default_options": options,
    }
    if inspect.iscoroutinefunction(function):
        return type(
            function.__name__, (FunctionTask, BaseAsyncOperator), namespace | {"execute": _execute_async}
        )
    return type(function.__name__, (FunctionTask,), namespace)


def _build_constructor_signature(signature: inspect.Signature) -> inspect.Signature:
    """The command line converts its arguments by these annotations."""
    parameter = inspect.Parameter
    named_parameters = [
        item.replace(kind=parameter.KEYWORD_ONLY)
        for item in signature.parameters.values()
        if item.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    ]
    first_parameter = parameter("__self", parameter.POSITIONAL_ONLY)
    return inspect.Signature(
        [first_parameter, *named_parameters, parameter("__options", parameter.VAR_KEYWORD)]
    )


class _TaskDecorator(Protocol):
    @overload
    def __call__[**P, R](self, function: Callable[P, Coroutine[Any, Any, R]], /) -> TaskFunction[P, R]: ...
    @overload
    def __call__[**P, R](self, function: Callable[P, R], /) -> TaskFunction[P, R]: ...


@overload
def task[**P, R](function: Callable[P, Coroutine[Any, Any, R]], /) -> TaskFunction[P, R]: ...
@overload
def task[**P, R](function: Callable[P, R], /) -> TaskFunction[P, R]: ...
@overload
def task(**options: Unpack[OperatorOptions]) -> _TaskDecorator: ...
def task(function: Any = None, /, **options: Unpack[OperatorOptions]) -> Any:
    """Turn a top-level function into an operator. An `async def` function runs on the shared event loops.

    A task that is passed as an argument becomes an upstream task, and the function receives its result.
    """
    _validate_options(options)

    def decorate(function: Callable[..., Any]) -> TaskFunction[..., Any]:
        return TaskFunction(_create_operator_class(function, options), function, {})

    return decorate if function is None else decorate(function)

"""Objects that another process rebuilds from a class name and constructor arguments."""

import functools
import importlib
import sys
import traceback
from collections.abc import Callable, Container, Iterable
from typing import TYPE_CHECKING, Any, ClassVar, Self

from deferral.authoring.instance_state import set_attribute
from deferral.authoring.overrides import BASELINE_KEY, find_overrides, track_construction
from deferral.model import codec, imports, names, stored_names
from deferral.model.errors import UnloadableClass, UnstorableValue
from deferral.model.signatures import get_signature

# The key of positional arguments that have no name.
_POSITIONAL_ARGUMENTS_KEY = "*"
# The key of attributes that were changed after the construction.
_OVERRIDES_KEY = "="

_BUILTIN_PACKAGES = sys.stdlib_module_names | {"deferral"}

_loaded_classes: dict[str, type[Serializable]] = {}
# Extension points for adapters of other libraries. A class finder registers an adapter class for each loaded
# third-party class. A module finder returns the modules that another process must import to run them.
class_finders: list[Callable[[], None]] = []
module_finders: list[Callable[[], Iterable[str]]] = []
# The modules that register listeners or step wrappers, which an `Engine` must import as it does a class's.
hook_modules: set[str] = set()

# Packages that contain no user code, even if they are passed as apps. An adapter adds its library.
library_packages = {"deferral", "triggerer"}


def record_hook_module() -> None:
    """Record the innermost module whose import is running, since importing it repeats the registration."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if frame.f_code.co_name == "<module>":
            name, file = frame.f_globals.get("__name__", ""), frame.f_code.co_filename
            # The script of a test runner or a server, which made the call through a function, is no app.
            is_launcher = name == "__main__" and (imports.is_library_file(file) or not file.endswith(".py"))
            if not is_launcher:
                hook_modules.add(name)
            return


def get_default_stored_name(cls: type) -> str:
    module_name = names.normalize_module_name(cls.__module__)
    return stored_names.get_builtin_name(cls) or f"{module_name}.{cls.__qualname__}"


class Serializable:
    """Captures its constructor's arguments, and registers each subclass under its stored name."""

    stored_name: ClassVar[str]
    # Encoded at construction, so that a later mutation of an argument does not affect the task. An encoding
    # error is raised only at submit or defer, since an instance that is never stored may have any arguments.
    _arguments: str | UnstorableValue

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        default_name = get_default_stored_name(cls)
        name = names.validate_name(vars(cls).get("stored_name", default_name), "stored_name")
        existing_class = _loaded_classes.get(name)
        if existing_class is not None and get_default_stored_name(existing_class) != default_name:
            raise UnloadableClass(
                f"{default_name} and {get_default_stored_name(existing_class)} "
                f'are both stored as "{name}"; rename one'
            )
        if existing_class is not None and name == default_name and "<locals>" in default_name:
            name = f"{name}#{len(_loaded_classes)}"
        cls.stored_name = name
        _loaded_classes[name] = cls
        if imports.get_package_name(cls.__module__) != "deferral":
            imports.root_modules.add(cls.__module__)

    def __new__(cls, /, *args: Any, **kwargs: Any) -> Self:
        self = super().__new__(cls)
        try:
            arguments = cls._capture_arguments(args, kwargs)
            self._arguments = codec.encode(arguments, f"the arguments of {cls.__name__}")
        except UnstorableValue as error:
            self._arguments = error
        return self

    @classmethod
    def _capture_arguments(cls, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        """Return the arguments by name, so that a stored call remains valid if parameters are reordered."""
        if not args:
            return kwargs
        parameter_names = _get_positional_names(cls.__init__)
        if len(args) > len(parameter_names):
            return {_POSITIONAL_ARGUMENTS_KEY: list(args), **kwargs}
        return dict(zip(parameter_names, args, strict=False)) | kwargs

    @classmethod
    def _rebuild_instance(cls, arguments: dict[str, Any], encoded_arguments: str) -> Self:
        self = object.__new__(cls)
        self._arguments = encoded_arguments
        kwargs = dict(arguments)
        overrides = kwargs.pop(_OVERRIDES_KEY, {})
        cls.__init__(self, *kwargs.pop(_POSITIONAL_ARGUMENTS_KEY, ()), **kwargs)
        for name, value in overrides.items():
            set_attribute(self, name, value)
        return self

    def _serialize_constructor_call(self) -> tuple[str, str]:
        """Return the stored class name and the encoded arguments."""
        require_loadable(type(self))
        if isinstance(self._arguments, UnstorableValue):
            raise self._arguments
        if not (overrides := find_overrides(self)):
            return self.stored_name, self._arguments
        description = f"the attributes of {type(self).__name__} that were set after its construction"
        overrides = self._capture_arguments((), overrides)
        codec.encode(overrides, description)  # for an error that names the attribute
        arguments = codec.decode(self._arguments) | {_OVERRIDES_KEY: overrides}
        return self.stored_name, codec.encode(arguments, description)


class ConfigurableSerializable(Serializable):
    """A `Serializable` that also stores attributes set after construction, until submit or deferral."""

    def __new__(cls, /, *args: Any, **kwargs: Any) -> Self:
        self = super().__new__(cls, *args, **kwargs)
        track_construction(self)
        return self

    def _check_timeout_assignment(self, value: object) -> None:
        """For `BaseOperator`. A `__setattr__` of its own would double the cost of each assignment."""

    if not TYPE_CHECKING:  # otherwise a type checker would accept the assignment of any name

        def __setattr__(self, name: str, value: Any) -> None:
            if name == "execution_timeout":
                self._check_timeout_assignment(value)
            super().__setattr__(name, value)
            if (baseline := self.__dict__.get(BASELINE_KEY)) is not None:
                baseline.assigned_names.add(name)


def init_later_mixins(instance: object, cls: type) -> None:
    """Call the constructor that follows that of `cls` in the MRO, if it has no required parameters.

    Otherwise the subclass must call that constructor explicitly.
    """
    instance_class: type = type(instance)
    if (constructor := _find_later_constructor(instance_class, cls)) is not None:
        constructor(instance)


@functools.lru_cache(4096)
def _find_later_constructor(instance_class: type, cls: type) -> Callable[..., None] | None:
    constructor: Callable[..., None] = super(cls, instance_class).__init__  # type: ignore[arg-type]
    if constructor is object.__init__:
        return None
    try:
        get_signature(constructor).bind(None)
    except TypeError, ValueError:
        return None
    return constructor


@functools.lru_cache(1024)
def _get_positional_names(constructor: Callable[..., None]) -> list[str]:
    parameters = list(get_signature(constructor).parameters.values())[1:]
    if any(parameter.kind is parameter.POSITIONAL_ONLY for parameter in parameters):
        return []
    return [parameter.name for parameter in parameters if parameter.kind is parameter.POSITIONAL_OR_KEYWORD]


def require_loadable(cls: type) -> None:
    if not names.open_harnesses and (import_error := names.get_import_error(cls)) is not None:
        raise UnloadableClass(f"no other process could load {cls.__name__}: {import_error}")


def get_builtin_module(stored_name: str) -> str | None:
    """Return the module that defines the built-in class `stored_name`, or None if there is no such class."""
    location = stored_names.BUILTIN_CLASSES.get(stored_name)
    return None if location is None else location.partition(":")[0]


def is_loaded(stored_name: str, classes: Container[str]) -> bool:
    """Whether a process that has loaded `classes` can run `stored_name`. Built-in classes load on demand."""
    return stored_name in classes or stored_name in stored_names.BUILTIN_CLASSES


def find_class[S: Serializable](name: str, base: type[S]) -> type[S]:
    if name not in _loaded_classes and (module := get_builtin_module(name)) is not None:
        try:
            importlib.import_module(module)
        except ImportError as error:
            raise UnloadableClass(f'this installation cannot load "{name}": {error}') from None
    cls = _loaded_classes.get(name) or get_loaded_classes().get(name) or _import_class(name)
    if cls is None and stored_names.is_unknown_builtin(name):
        raise UnloadableClass(f'this version of deferral has no built-in class "{name}"; upgrade it')
    if cls is None or not issubclass(cls, base):
        raise UnloadableClass(f'no {base.__name__} named "{name}" is loaded; pass its module with --app')
    return cls


def _import_class(name: str) -> type[Serializable] | None:
    """Load a class whose module the app imports lazily, or inside a function."""
    if stored_names.is_unknown_builtin(name):
        return None
    module_name = name
    while module_name := module_name.rpartition(".")[0]:  # a nested class has dots in its own name
        if imports.load_module(module_name) is not None:
            break
    return get_loaded_classes().get(name)


def rebuild_instance[S: Serializable](name: str, base: type[S], encoded_arguments: str) -> S:
    return find_class(name, base)._rebuild_instance(codec.decode(encoded_arguments), encoded_arguments)


def get_loaded_classes() -> dict[str, type[Serializable]]:
    for finder in class_finders:
        finder()
    return _loaded_classes


def get_defining_modules() -> dict[str, str]:
    """Map the name of each module that defines a stored class of this process to its file path."""
    module_names = [name for finder in module_finders for name in finder()]
    module_names += [name for name in hook_modules if getattr(sys.modules.get(name), "__file__", None)]
    module_names += [
        cls.__module__
        for cls in (*get_loaded_classes().values(), *codec.stored_types)
        if cls.__module__.partition(".")[0] not in _BUILTIN_PACKAGES and names.get_import_error(cls) is None
    ]
    return {
        names.normalize_module_name(name): sys.modules[name].__file__ or ""
        for name in module_names
        if name in sys.modules
    }

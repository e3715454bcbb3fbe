"""The parameters of a constructor, including those that it forwards to base classes by `**kwargs`."""

import annotationlib
import dataclasses
import functools
import inspect
from typing import Any, NamedTuple

from deferral.cli.annotations import evaluate_annotation
from deferral.model.signatures import get_signature


class ConstructorSignature(NamedTuple):
    parameters: dict[str, tuple[inspect.Parameter, type]]  # each with the class that declares it
    required_names: list[str]
    accepts_other_names: bool  # if true, only the constructor can validate an unknown name


@functools.lru_cache(256)
def get_constructor_signature(cls: type) -> ConstructorSignature:
    parameters_by_name: dict[str, tuple[inspect.Parameter, type]] = {}
    required_names: list[str] = []
    bases = [base for base in cls.__mro__[:-1] if "__init__" in vars(base)]
    has_var_keyword = False
    for base in bases:
        parameters = list(get_signature(vars(base)["__init__"]).parameters.values())[1:]
        for parameter in parameters:
            if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                parameters_by_name.setdefault(parameter.name, (parameter, base))
                # A subclass can supply the required arguments of its base class.
                if base is bases[0] and parameter.default is parameter.empty:
                    required_names.append(parameter.name)
        has_var_keyword = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)
        if not has_var_keyword:
            break
    return ConstructorSignature(parameters_by_name, required_names, has_var_keyword)


@functools.lru_cache(1024)
def get_parameter_type(cls: type, name: str) -> Any:
    """Evaluate one annotation on demand, because that can import modules. Raises `UnresolvedAnnotation`."""
    parameters = get_constructor_signature(cls).parameters
    if name not in parameters:
        return Any
    parameter, declaring_class = parameters[name]
    if parameter.annotation is parameter.empty:
        default = parameter.default
        return Any if default is parameter.empty or default is None else _infer_type(default)
    if dataclasses.is_dataclass(declaring_class):
        # A generated constructor also has the fields of base classes, which can be in other modules.
        annotated_bases = (base for base in declaring_class.__mro__ if _has_annotation(base, name))
        declaring_class = next(annotated_bases, declaring_class)
    type_parameters = {variable.__name__: variable for variable in declaring_class.__type_params__}
    local_names = {**type_parameters, **vars(declaring_class)}
    return evaluate_annotation(parameter.annotation, declaring_class.__module__, local_names)


def _has_annotation(cls: type, name: str) -> bool:
    return name in annotationlib.get_annotations(cls, format=annotationlib.Format.FORWARDREF)


def _infer_type(default: object) -> Any:
    """Return the type of `default`. An `int` also allows floats: `delay=1` does not exclude 1.5."""
    return int | float if type(default) is int else type(default)

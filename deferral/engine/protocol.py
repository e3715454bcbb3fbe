"""The messages from an `Engine` to its process."""

from typing import Any, NamedTuple

from deferral.process.apps import App


class LoadRequest(NamedTuple):
    apps: list[App]
    search_path: list[str]


class EngineConfig(NamedTuple):
    url: str
    settings: dict[str, Any]  # the fields of `Settings`
    first_load: LoadRequest


class StartRequest(NamedTuple):
    """The schema exists, so the services may start."""

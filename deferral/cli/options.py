"""Option builders and shared options. All except --force also read $DEFERRAL_<OPTION>."""

import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from deferral.cli import durations
from deferral.model.errors import InvalidArgument

if TYPE_CHECKING:
    from deferral.cli.client import CommandClient


def _get_variable_name(flag: str) -> str:
    return f"DEFERRAL_{flag.removeprefix('--').replace('-', '_').upper()}"


def build_option(
    flag: str, help: str, metavar: str | None = None, aliases: Sequence[str] = (), **settings: Any
) -> Any:
    return typer.Option(
        flag, *aliases, help=help, metavar=metavar, envvar=_get_variable_name(flag), **settings
    )


def build_force_option(help: str) -> Any:
    """Build --force. It has no variable, because $DEFERRAL_FORCE would disable several commands' checks."""
    return typer.Option("--force", help=help)


def _build_parsed_option(flag: str, help: str, metavar: str, parse: Callable[[str], Any]) -> Any:
    def parse_option(value: object) -> Any:
        try:
            return parse(str(value))
        except InvalidArgument as error:
            raise typer.BadParameter(str(error)) from None

    return build_option(flag, help, metavar, parser=parse_option)


def build_duration_option(flag: str, help: str) -> Any:
    return _build_parsed_option(flag, help, "DURATION", durations.parse_duration)


def build_list_option(flag: str, help: str, metavar: str) -> Any:
    """Values are repeated or comma-separated. Spaces are not separators, since paths can contain them."""

    def split_values(
        context: typer.Context, parameter: typer.CallbackParam, values: list[str] | None
    ) -> list[str]:
        source = context.get_parameter_source(parameter.name or "")
        if source is not None and source.name == "ENVIRONMENT":
            values = [os.environ[_get_variable_name(flag)]]
        # Ignoring the empty value of an unset shell variable would drop a dependency or serve every queue.
        elif not all(value.strip() for value in values or ()):
            raise typer.BadParameter("the value is empty; pass a value or omit the option")
        return [part.strip() for value in values or () for part in value.split(",") if part.strip()]

    return build_option(flag, f"{help} May be repeated.", metavar, callback=split_values)


def build_port_option(flag: str, help: str) -> Any:
    def parse_port(text: str) -> int:
        if not text.strip().isdecimal() or len(text) > 10 or int(text) > 65_535:
            raise InvalidArgument(f"the port must be an integer from 0 to 65535, not {text!r:.80}")
        return int(text)

    return _build_parsed_option(flag, help, "PORT", parse_port)


Db = Annotated[str | None, build_option("--db", "The database URL; default: sqlite:///deferral.db.", "URL")]
Apps = Annotated[
    list[str] | None,
    build_list_option("--app", "The module or file that defines your classes.", "MODULE_OR_FILE"),
]
Duration = Annotated[str, typer.Argument(metavar="DURATION", help="The additional time, such as 10m.")]
Json = Annotated[bool, build_option("--json", "Print machine-readable JSON.")]
Timeout = Annotated[
    float | None, build_duration_option("--timeout", "Stop waiting after this duration and exit with 124.")
]


def open_client(url: str | None) -> CommandClient:
    from deferral.cli.client import CommandClient

    return CommandClient(url)

"""The message that configures a web server in a child process."""

from typing import NamedTuple


class ServerConfig(NamedTuple):
    url: str
    secret: str
    origins: list[str]

"""Resolves a `conn_id` to a URL from the environment, so that no password is stored."""

import os
import re

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from deferral.model.errors import InvalidArgument, SetupError, format_suggestion

_VARIABLE_PREFIX = "DEFERRAL_CONN_"
# Hosting providers issue postgres:// URLs. The other schemes default to drivers that no extra installs.
_DRIVER_NAMES = {
    "postgres": "postgresql",
    "mysql": "mysql+pymysql",
    "mariadb": "mariadb+pymysql",
    "redshift": "redshift+redshift_connector",
}


def get_variable_name(conn_id: object) -> str:
    if not isinstance(conn_id, str) or not re.fullmatch(r"[\w.-]{1,100}", conn_id, re.ASCII):
        # The message omits the value, because the most likely mistake is a URL that contains a password.
        raise InvalidArgument(
            'conn_id must be a name of 1 to 100 letters, digits, "_", "-" or ".", such as "warehouse"; '
            f"set the URL in ${_VARIABLE_PREFIX}WAREHOUSE"
        )
    return _VARIABLE_PREFIX + re.sub(r"\W", "_", conn_id).upper()


def list_conn_ids() -> set[str]:
    variable_names = [name for name in os.environ if name.startswith(_VARIABLE_PREFIX)]
    return {name.removeprefix(_VARIABLE_PREFIX).lower() for name in variable_names}


def is_configured(conn_id: str) -> bool:
    return bool(os.environ.get(get_variable_name(conn_id)))


def get_url(conn_id: str) -> URL:
    variable_name = get_variable_name(conn_id)
    if not is_configured(conn_id):
        raise SetupError(
            f'conn_id "{conn_id}" has no URL: set ${variable_name} where the scheduler and the triggerer run'
            + format_suggestion(conn_id.lower(), list_conn_ids() - {conn_id.lower()})
        )
    try:
        url = make_url(os.environ[variable_name].strip())
    except ArgumentError, ValueError:
        raise SetupError(
            f"${variable_name} is not a SQLAlchemy URL, such as postgresql://user:password@host/database"
        ) from None
    if "@" in (url.host or ""):
        # The driver's error would expose the rest of the password as part of the host name.
        raise SetupError(f'${variable_name} has a "@" in its password; write it as %40')
    return url.set(drivername=_DRIVER_NAMES.get(url.drivername, url.drivername))

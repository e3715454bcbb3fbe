"""Running steps on Celery workers. It needs the "celery" extra."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING

from deferral.model.clock import Duration
from deferral.model.errors import SetupError

if TYPE_CHECKING:
    import sqlalchemy as sa
    from celery import Celery

__all__ = ["register"]


def register(
    app: Celery,
    url: str | sa.URL | None = None,
    *,
    apps: str | Iterable[str | os.PathLike[str]] = (),
    lease: Duration = 60,
    drain: Duration | None = None,
) -> None:
    """Make the workers of `app` run steps. Nothing starts or connects until a worker does.

    A worker runs the classes that the app has imported, and those of `apps` (modules or files).
    `lease` is the timeout for a worker's heartbeats, and `drain` for its steps in a warm shutdown.
    """
    try:
        from deferral.celery.bootstep import install_bootstep
    except ModuleNotFoundError as error:
        raise SetupError(f'register() needs the {error.name} package: install the "celery" extra') from None
    install_bootstep(app, url, [apps] if isinstance(apps, str) else apps, lease, drain)

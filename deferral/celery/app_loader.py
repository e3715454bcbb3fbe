"""Loading the app that `--celery-app` names."""

from types import ModuleType

from celery import Celery
from celery.app.utils import find_app

from deferral.model.errors import SetupError
from deferral.model.secrets import mask_text
from deferral.process import apps


def load_celery_app(app_reference: str) -> Celery:
    """`app_reference` has the syntax of `celery --app`, except that the module may be a file."""
    source, separator, attribute = (part.strip() for part in app_reference.partition(":"))
    if not source:
        raise SetupError(f'--celery-app must be MODULE:APP, not "{app_reference}"')
    name, file = apps.parse_app(source)
    # Without a colon, the last part of a dotted name may be the app and not a module.
    module = apps.load_app((name if separator or file else name.rpartition(".")[0] or name, file))
    try:
        app = find_app(f"{name}{separator}{attribute}")
    except AttributeError, ImportError:
        app = None
    if not isinstance(app, Celery):
        raise SetupError(f'--celery-app "{app_reference}" names no Celery app; {_format_suggestion(module)}')
    try:
        app.connection_for_write().transport  # noqa: B018
    except Exception as error:
        cause = mask_text(f"{type(error).__name__}: {error}")
        raise SetupError(
            f'the broker of "{app_reference}" cannot be used ({cause}); check broker_url, and that its '
            'driver is installed (for Redis, "celery[redis]")'
        ) from None
    return app


def _format_suggestion(module: ModuleType) -> str:
    for name, value in vars(module).items():
        if isinstance(value, Celery):
            return f'did you mean "{module.__name__}:{name}"?'
    return "pass the same MODULE:APP as for `celery --app`"

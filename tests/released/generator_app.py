"""Set-up for `generate.py`, imported first by the generator and by every process that it starts."""

import hashlib
import os
from pathlib import Path

import httpx
from celery import Celery

import deferral.celery
import tests
import triggerer

RELEASE_DIRECTORY = Path(os.environ["PYTHONPATH"].split(os.pathsep)[0]).resolve()
# SHA-256 of the Python source of commit 04c40e2, as computed by `hash_source`.
RELEASE_DIGEST = "85f8512be106a313a16ffee0727017d23fc192f2e3e8c15ed816c21ca3411066"


def hash_source(directory):
    packages = ("deferral", "triggerer", "migrations")
    paths = [path for package in packages for path in sorted((directory / package).rglob("*.py"))]
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


if hash_source(RELEASE_DIRECTORY) != RELEASE_DIGEST:
    raise ImportError(f"{RELEASE_DIRECTORY}, the first entry of PYTHONPATH, is not a checkout of 04c40e2")
for package in (deferral, triggerer, tests):
    if Path(package.__file__).resolve().parents[1] != RELEASE_DIRECTORY:
        raise ImportError(f"{package.__file__} is not in {RELEASE_DIRECTORY}, the first entry of PYTHONPATH")

# `tests.support` comes from the release, which has no `tests.released`.
tests.__path__.append(str(Path(__file__).resolve().parents[1]))

# No worker consumes from this broker, so every step that is sent to it stays queued.
celery_app = Celery(broker="memory://")
deferral.celery.register(celery_app)


async def respond_unavailable(transport, request):
    return httpx.Response(503)


# Keeps an `HttpTrigger` waiting without opening a socket.
httpx.AsyncHTTPTransport.handle_async_request = respond_unavailable

"""A Celery app with its own tasks and settings, on which the engine is registered."""

import json
import os
import time
from pathlib import Path

from celery import Celery

import deferral.celery
import tests.executors.operators  # noqa: F401

app = Celery("existing", broker=os.environ["TEST_BROKER"])
app.conf.update(json.loads(os.environ["TEST_SETTINGS"]))


@app.task(name="touch_file")
def touch_file(path):
    Path(path).touch()


@app.task(name="wait_for_file")
def wait_for_file(path):
    while not Path(path).exists():
        time.sleep(0.01)


@app.task(name="append_line")
def append_line(path):
    with open(path, "a") as file:
        file.write("ran\n")


deferral.celery.register(app, **json.loads(os.environ["TEST_REGISTER"]))

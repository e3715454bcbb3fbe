"""Only services import it, since every `Engine` of the importing process would run its schedules."""

import datetime as dt
import os
import signal
import time
from pathlib import Path

from deferral import BaseOperator, schedule


class Noop(BaseOperator):
    def execute(self, context):
        pass


@schedule(dt.timedelta(seconds=1))
def every_second(date):
    return [Noop()]


@schedule("@yearly", paused=True)
def crashing(date):
    if not Path("crashed").exists():
        Path("crashed").touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return [Noop()]


@schedule("@yearly", paused=True, build_timeout=0.2)
def blocking(date):
    time.sleep(3600)

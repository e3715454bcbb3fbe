"""The operator that runs a command, and the trigger of its waits."""

import asyncio
import os
import signal
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import NoReturn, Unpack

from deferral.authoring.context import Context
from deferral.authoring.operator import BaseOperator
from deferral.authoring.options import OperatorOptions
from deferral.authoring.trigger import BaseTrigger, TriggerEvent
from deferral.model import names
from deferral.model.clock import SECOND, Duration, to_microseconds
from deferral.model.errors import InvalidArgument, TaskFailed
from deferral.operators.command import Command, CommandStatus, Job, run_command

type Argument = str | os.PathLike[str]

# A step logs new output after a tenth of the command's age, within these bounds. Each adds to the history.
_MIN_STEP_INTERVAL_SECONDS, _MAX_STEP_INTERVAL_SECONDS = 1, 30
_MIN_POLL_SECONDS, _MAX_POLL_SECONDS = 0.02, 1
# `on_kill` blocks for this long, and then defers. The shortest time limit of a hook is 1 s.
_STOP_WAIT_SECONDS = 0.25
# A harness's clock would otherwise pass every deadline before the shortest command had ended.
_HARNESS_WAIT_SECONDS = 2


class CommandFailed(Exception):
    """The command of a `ShellOperator` did not exit with code 0. A signal's `exit_code` is negative."""

    def __init__(self, message: str, exit_code: int | None = None) -> None:
        super().__init__(message)
        self.exit_code = exit_code


class ShellOperator(BaseOperator):
    """Runs `command`, logs its output, and fails unless it exits with code 0.

    `env` is added to the slot's environment. At a stop, every descendant gets SIGTERM, and SIGKILL after
    `terminate_timeout`. With `deferrable`, the command holds no slot, and survives a restart of the services.
    """

    _job_fields: tuple[str, str, str] | None = None
    _output_offset = 0
    _has_deferred = False  # until then, the engine kills the command together with its slot

    def __init__(
        self,
        *,
        command: Sequence[Argument] | str,
        shell: bool = False,
        env: Mapping[str, str] | None = None,
        cwd: Argument | None = None,
        deferrable: bool = False,
        terminate_timeout: Duration = 10,
        **kwargs: Unpack[OperatorOptions],
    ) -> None:
        super().__init__(**kwargs)
        self.command, self.shell, self.env, self.cwd = command, shell, env, cwd
        self.deferrable, self.terminate_timeout = deferrable, terminate_timeout
        self._build_command()

    def _build_command(self) -> Command:
        """Validate the attributes. The errors omit their values, which may be secret."""
        for name, flag in (("shell", self.shell), ("deferrable", self.deferrable)):
            if not isinstance(flag, bool):
                raise InvalidArgument(f"{name} must be True or False, not {flag!r}")
        if self.shell:
            if not isinstance(self.command, str) or not self.command.strip():
                raise InvalidArgument("with shell=True, command must be a non-empty string")
            arguments = ["/bin/sh", "-c", "--", _validate_text(self.command, "command")]
        elif isinstance(self.command, list | tuple) and self.command and self.command[0] != "":
            arguments = [_validate_text(item, f"command[{index}]") for index, item in enumerate(self.command)]
        else:
            raise InvalidArgument(
                'command must be a list of a program and its arguments, such as ["ls", "-l"]; '
                "a shell line needs shell=True"
            )
        if not isinstance(self.env, Mapping | None):
            raise InvalidArgument(f"env must be a dict, not {type(self.env).__name__}")
        env = {}
        for name, value in (self.env or {}).items():
            if not _validate_text(name, "each name in env") or "=" in str(name):
                raise InvalidArgument('each name in env must be non-empty, and contain no "="')
            env[str(name)] = _validate_text(value, f"env[{name!r}]")
        cwd = None if self.cwd is None else _validate_text(self.cwd, "cwd")
        return Command(
            arguments, env, cwd, to_microseconds(self.terminate_timeout, "terminate_timeout") / SECOND
        )

    @property
    def _job(self) -> Job | None:
        return None if self._job_fields is None else Job(*self._job_fields)

    def execute(self, context: Context) -> None:
        command = self._build_command()
        command = command._replace(env=os.environ | command.env)
        if not self.deferrable:
            _check_status(run_command(command, context) or CommandStatus(error="lost its supervisor process"))
            return
        with context.shield():
            context.pin_to_host()
            job = Job.create_directory()
            self._job_fields = job.directory, job.host, job.boot_id
            self.checkpoint()
            job.start_command(command)
        self.log.info("started the command on %s", job.host)
        if names.open_harnesses:
            job.wait_for_exit(_HARNESS_WAIT_SECONDS)
        self._has_deferred = True
        self._defer_to("check_command", job, 0, _MIN_STEP_INTERVAL_SECONDS)

    def check_command(self, context: Context, event: object) -> None:
        """Log the new output, and end the try or defer again."""
        job = self._job
        assert job is not None
        output_size = job.get_output_size()
        if not self._log_output(job):
            now = self._get_current_timestamp() / SECOND
            interval = (now - context["start_date"].timestamp()) / 10
            interval = min(max(interval, _MIN_STEP_INTERVAL_SECONDS), _MAX_STEP_INTERVAL_SECONDS)
            self._defer_to("check_command", job, output_size, interval)
        _check_status(self._get_status(job))

    def on_kill(self) -> None:
        if (job := self._job) is None:
            return
        job.request_stop()
        if names.open_harnesses:
            job.wait_for_exit(self._build_command().terminate_timeout + _HARNESS_WAIT_SECONDS)
        job.wait_for_exit(_STOP_WAIT_SECONDS)
        if not self._log_output(job):
            self._defer_to("confirm_stop", job, None, _MIN_STEP_INTERVAL_SECONDS)
        self._get_status(job)

    def confirm_stop(self, context: Context, event: object) -> None:
        ShellOperator.on_kill(self)  # an override has already run

    def on_cleanup(self, context: Context) -> None:
        # The files of a command that is still running are kept for `retry_cleanup`.
        if (job := self._job) is not None and job.wait_for_exit():
            job.remove_directory()

    def _defer_to(self, method_name: str, job: Job, output_size: int | None, interval: float) -> NoReturn:
        self.defer(trigger=CommandTrigger(tuple(job), output_size, interval), method_name=method_name)

    def _log_output(self, job: Job) -> bool:
        """Return whether the supervisor has exited, and so all of the output is logged."""
        has_exited = job.wait_for_exit()
        self._output_offset = job.log_output(self._output_offset, has_exited=has_exited)
        return has_exited

    def _get_status(self, job: Job) -> CommandStatus:
        """For a job with no supervisor. Raises `TaskFailed`, which prevents a retry, if it may be running."""
        if (status := job.read_status()) is not None:
            return status
        if job.has_host_rebooted:
            return CommandStatus(error=f"was ended by a reboot of {job.host}")
        if not self._has_deferred and job.is_local:
            return CommandStatus(error="was killed with its slot")
        cause = "its supervisor process was killed" if job.is_local else f"{job.directory} is not accessible"
        raise TaskFailed(f"the command may still be running on {job.host}: {cause}")


class CommandTrigger(BaseTrigger):
    """Fires when a job ends or, after `interval`, has more output than `output_size`.

    The event only prompts a step on the job's host to check. So on any other host, the trigger is a timer.
    """

    def __init__(self, job_fields: tuple[str, ...], output_size: int | None, interval: float) -> None:
        self.job_fields, self.output_size, self.interval = job_fields, output_size, interval

    async def run(self) -> AsyncIterator[TriggerEvent]:
        job = Job(*self.job_fields)
        if job.is_local:
            await self._wait_for_change(job)
        else:
            await asyncio.sleep(self.interval)
        yield TriggerEvent()

    async def _wait_for_change(self, job: Job) -> None:
        """It polls, since a descriptor for each wait would limit a runner to about a thousand."""
        elapsed_seconds = 0.0
        while not job.wait_for_exit():
            is_step_due = self.output_size is not None and elapsed_seconds >= self.interval
            if is_step_due and job.get_output_size() != self.output_size:
                return
            delay = min(max(elapsed_seconds / 10, _MIN_POLL_SECONDS), _MAX_POLL_SECONDS)
            await asyncio.sleep(delay)
            elapsed_seconds += delay


def _validate_text(value: object, name: str) -> str:
    text = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(text, str):
        raise InvalidArgument(f"{name} must be a string or a path, not {type(value).__name__}")
    if "\0" in text:
        raise InvalidArgument(f"{name} must not contain a NUL character")
    return text


def _check_status(status: CommandStatus) -> None:
    exit_code, error = status
    if error is None and exit_code:
        error = f"exited with code {exit_code}"
        if exit_code < 0:
            name = signal.Signals(-exit_code).name if -exit_code in signal.Signals else f"signal {-exit_code}"
            error = f"was killed by {name}"
    if error is not None:
        raise CommandFailed(f"the command {error}", exit_code)

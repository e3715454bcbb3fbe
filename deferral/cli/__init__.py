"""The `deferral` command. Commands import their dependencies lazily to reduce startup time."""

import atexit
import gc
import sys

_SERVICE_COMMANDS = {"standalone", "scheduler", "triggerer", "web"}


def main(args: list[str] | None = None) -> None:
    """Run one command, and raise `SystemExit` with its exit code."""
    if args is None and _SERVICE_COMMANDS.isdisjoint(sys.argv[1:2]):
        # Garbage collection during imports would take a quarter of a short command's run time.
        gc.set_threshold(500_000)
        atexit.register(gc.freeze)
    # Imported lazily, so that a slot that loads the demo operators does not import typer.
    from deferral.cli.app import run_command

    run_command(args)

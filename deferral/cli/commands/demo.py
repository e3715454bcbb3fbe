"""`deferral demo`."""

import contextlib
import signal
import tempfile
from pathlib import Path

from deferral.cli import extras, terminal
from deferral.cli.commands.services import LOOPBACK, Host, Port, Web


def run_demo(web: Web = False, host: Host = LOOPBACK, port: Port = 0) -> None:
    """Demonstrate the three timeouts on a temporary database."""
    from deferral.cli.demo import scenarios
    from deferral.engine import Engine

    if web:
        with extras.require_extra("web", "--web"):
            from deferral.web.server import serve_in_background
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # SIGTERM also removes the directory
    with tempfile.TemporaryDirectory(prefix="deferral-demo-") as directory:
        job_directory = Path(directory, "jobs")
        job_directory.mkdir()
        with Engine(f"sqlite:///{directory}/demo.db", drain=0) as engine:
            if not web:
                scenarios.run_timeout_scenario(engine, job_directory)
                return
            server = serve_in_background(engine.url, host=host, port=port)
            with contextlib.suppress(KeyboardInterrupt), server as url:
                terminal.print_page_url(url)
                terminal.print_line(f"Other commands can access these tasks with --db {engine.url}")
                terminal.print_line("Ctrl-C ends the demo.")
                scenarios.run_mixed_workload(engine, job_directory)

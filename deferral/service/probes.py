"""The HTTP liveness and readiness probes of a service. They never query the database."""

import http.server
import socket
import threading
from collections.abc import Callable, Sequence

from deferral.model.clock import read_monotonic_clock
from deferral.model.errors import SetupError
from deferral.service.component import Component
from deferral.service.service import Service

# An iteration takes at most a few connection timeouts, even during an outage.
MAX_STALL_SECONDS = 60


class Probes(Component):
    def __init__(self, services: Sequence[Service]) -> None:
        super().__init__(services[0])
        self._services, self._last_iteration_at = services, read_monotonic_clock()

    def run_timers(self) -> None:
        self._last_iteration_at = read_monotonic_clock()

    def get_liveness_error(self) -> str | None:
        """An outage is no reason for a restart, which would stop the running steps."""
        stall_seconds = read_monotonic_clock() - self._last_iteration_at
        return (
            f"the loop has not run for {stall_seconds:.0f} s" if stall_seconds > MAX_STALL_SECONDS else None
        )

    def get_readiness_error(self) -> str | None:
        for service in self._services:
            if service.is_draining:
                return "draining"
            if service.is_disconnected:
                return "the database is unavailable"
            if service.lease.ends_at <= read_monotonic_clock():
                return f"the {service.role} holds no lease"
        return self.get_liveness_error()


def serve_probes(probes: Probes, host: str, port: int) -> int:
    """Serve them until the process exits, and return the bound port."""
    checks: dict[str, Callable[[], str | None]] = {
        "/livez": probes.get_liveness_error,
        "/readyz": probes.get_readiness_error,
    }

    class Handler(http.server.BaseHTTPRequestHandler):
        timeout = 5

        def do_GET(self) -> None:
            check = checks.get(self.path.partition("?")[0])
            error = "the paths are /livez and /readyz" if check is None else check()
            self.send_response_only(404 if check is None else 200 if error is None else 503)
            self.send_header("Content-Type", "text/plain")
            self.end_headers()
            self.wfile.write(f"{error or 'ok'}\n".encode())

        def log_message(self, format: str, *args: object) -> None:
            pass

    class Server(http.server.ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

    try:
        server = Server((host, port), Handler)
    except OSError as error:
        raise SetupError(f"cannot serve the probes on {host}:{port}: {error.strerror}") from None
    threading.Thread(target=server.serve_forever, args=[3600], name="deferral-probes", daemon=True).start()
    return server.server_port

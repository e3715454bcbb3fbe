"""A fake remote job service on a loopback port. Every job is a subprocess."""

import contextlib
import subprocess
import threading
from collections.abc import Iterator
from xmlrpc.server import SimpleXMLRPCServer


class JobService:
    def __init__(self) -> None:
        self.processes: list[subprocess.Popen[bytes]] = []

    def start_job(self, duration_seconds: float) -> int:
        self.processes.append(subprocess.Popen(["sleep", str(duration_seconds)]))
        return len(self.processes) - 1

    def get_status(self, job_id: int) -> str:
        exit_code = self.processes[job_id].poll()
        return "running" if exit_code is None else "done" if exit_code == 0 else "cancelled"

    def cancel_job(self, job_id: int) -> None:
        """Send SIGTERM to the job, and return without waiting for its exit."""
        self.processes[job_id].terminate()


@contextlib.contextmanager
def run_job_service() -> Iterator[str]:
    """Serve `JobService` over XML-RPC, and yield the URL."""
    service = JobService()
    with SimpleXMLRPCServer(("127.0.0.1", 0), logRequests=False, allow_none=True) as server:
        server.socket.listen(128)  # the default backlog of 5 is too small for concurrent clients
        server.register_instance(service)
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()
            for process in service.processes:
                process.kill()

"""A loopback HTTP server whose responses the tests configure."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class FakeHttpServer(ThreadingHTTPServer):
    """Returns 404 for a path that is not in `response_bodies`, and never responds under /unresponsive."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.response_bodies = {}
        self.request_paths = []
        self.shutdown_event = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *exc_info):
        self.shutdown_event.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.server.response_bodies.get(self.path)
        self.server.request_paths.append(self.path)
        if self.path.startswith("/unresponsive"):
            self.server.shutdown_event.wait()
            return
        self.send_response(404 if body is None else 200)
        self.send_header("Content-Type", "text/plain; charset=utf-8")
        self.end_headers()
        self.wfile.write((body or "").encode())

    def log_message(self, *arguments):
        pass

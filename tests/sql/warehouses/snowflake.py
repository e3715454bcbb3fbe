"""A fake of the part of Snowflake's HTTP API that the real connector uses. It executes no SQL.

A statement that contains `endless` runs until the test sets its status, it is cancelled, or its session
logs out. One that contains `failing` fails. Any other returns the rows 1, 2 and 3. An INSERT opens a
transaction, which lasts until a commit, a rollback or the session's end. Aborting a session cancels no query.
"""

import gzip
import itertools
import json
import re
import sys
import threading
import uuid
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.servers import HOST

# Restricts the connector's network access to the fake server.
OFFLINE_ENVIRONMENT = {
    "SNOWFLAKE_DISABLE_PLATFORM_DETECTION": "true",
    "AWS_EC2_METADATA_DISABLED": "true",
    "NO_PROXY": HOST,
    "no_proxy": HOST,
}
CONNECTION_PROFILE = """
[fake_server]
protocol = "http"
crl_check_mode = "DISABLED"
use_proxy_env = false
retry_max_attempts = 1
"""


@dataclass
class Query:
    statement: str
    session: int
    status: str
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    polling_session_ids: set = field(default_factory=set)
    cancel_count: int = 0


class Snowflake(ThreadingHTTPServer):
    def __init__(self):
        super().__init__((HOST, 0), _RequestHandler)
        self.url = (
            f"snowflake://app:app@{HOST}:{self.server_port}/db?account=test&connection_name=fake_server"
        )
        self.session_ids = itertools.count(1)
        self.reset_state()

    def reset_state(self):
        self.queries = {}
        self.drop_poll_count = 0
        # The number of upcoming status requests that list no query, which the driver reports as NO_DATA.
        self.empty_status_count = 0
        self.sessions_in_transaction = set()
        self.rejects_abort_session = False
        # While this event is clear, the submit response of an `endless` query, with its id, is blocked.
        self.can_respond = threading.Event()
        self.can_respond.set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *exc_info):
        self.can_respond.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, address):
        # A killed client resets its connection.
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, address)

    def list_received_queries(self, keyword):
        return [query for query in list(self.queries.values()) if keyword in query.statement]

    def list_running_queries(self, keyword=""):
        return [
            query for query in self.list_received_queries(keyword) if query.status in ("RUNNING", "ABORTING")
        ]


class _RequestHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers.get("Content-Encoding") == "gzip":
            body = gzip.decompress(body)
        if "login-request" in self.path:
            self._send_json(self._create_session())
        elif "query-request" in self.path:
            request = json.loads(body)
            if "ABORT_SESSION" in request["sqlText"] and self.server.rejects_abort_session:
                self._send_json({"sqlState": "42501"}, error_message="abort rejected")
            else:
                self._send_json(self._submit_query(request))
        else:
            if "delete=true" in self.path:
                self.server.sessions_in_transaction.discard(self._session_id)
                self._cancel_queries(
                    query for query in self.server.list_running_queries() if query.session == self._session_id
                )
            self._send_json({})

    def do_GET(self):
        query = self.server.queries[re.search(r"[\da-f-]{36}", self.path)[0]]
        if "monitoring" not in self.path:
            self._send_json(_build_result(query.id, ["N"], [["1"], ["2"], ["3"]], "fixed"))
        elif self.server.drop_poll_count:
            self.server.drop_poll_count -= 1
            self.close_connection = True
        elif self.server.empty_status_count:
            self.server.empty_status_count -= 1
            self._send_json({"queries": []})
        else:
            query.polling_session_ids.add(self._session_id)
            query_status = {"id": query.id, "status": query.status, "sqlText": query.statement}
            if query.status == "FAILED_WITH_ERROR":
                query_status |= {"errorCode": "100051", "errorMessage": "Division by zero"}
            if query.status == "ABORTING":
                query.status = "ABORTED"
            self._send_json({"queries": [query_status]})

    @property
    def _session_id(self):
        return int(re.search(r"session-(\d+)", self.headers["Authorization"])[1])

    def _create_session(self):
        session = next(self.server.session_ids)
        return {
            "token": f"session-{session}",
            "masterToken": "master",
            "validityInSeconds": 3600,
            "masterValidityInSeconds": 14400,
            "sessionId": session,
            "parameters": [{"name": "CLIENT_TELEMETRY_ENABLED", "value": False}],
            "sessionInfo": {"databaseName": "DB", "schemaName": "PUBLIC"},
        }

    def _submit_query(self, request):
        statement = request["sqlText"]
        status = "FAILED_WITH_ERROR" if "failing" in statement else "SUCCESS"
        query = Query(statement, self._session_id, "RUNNING" if "endless" in statement else status)
        if statement.startswith("INSERT"):
            self.server.sessions_in_transaction.add(self._session_id)
        elif statement.upper() in ("COMMIT", "ROLLBACK"):
            self.server.sessions_in_transaction.discard(self._session_id)
        self.server.queries[query.id] = query
        if not request.get("asyncExec"):
            return _build_result(query.id, *self._execute_builtin(statement), "text")
        if "endless" in statement:
            self.server.can_respond.wait()
        return {"queryId": query.id, "getResultUrl": f"/queries/{query.id}/result"}

    def _execute_builtin(self, statement):
        running_queries = self.server.list_running_queries()
        if match := re.search(r"SYSTEM\$CANCEL_QUERY\('(.+)'\)", statement):
            self._cancel_queries(query for query in running_queries if query.id == match[1])
        elif match := re.search(r"SYSTEM\$CANCEL_ALL_QUERIES\((\d+)\)", statement):
            self._cancel_queries(query for query in running_queries if query.session == int(match[1]))
        elif match := re.search(r"session_id => (\d+)", statement):
            session_queries = [query for query in running_queries if query.session == int(match[1])]
            for query in session_queries:
                query.status = "ABORTED" if query.status == "ABORTING" else query.status
            return ["QUERY_ID"], [[query.id] for query in session_queries]
        elif match := re.search(r"SYSTEM\$ABORT_SESSION\((\d+)\)", statement):
            self.server.sessions_in_transaction.discard(int(match[1]))
        elif statement == "SHOW TRANSACTIONS":
            return ["session"], [[str(session)] for session in self.server.sessions_in_transaction]
        elif "SHOW PARAMETERS" in statement:
            return ["key", "value"], [["STATEMENT_TIMEOUT_IN_SECONDS", "172800"]]
        elif "CURRENT_VERSION" in statement:
            return ["VERSION"], [["9.0.0"]]
        elif "current_database" in statement:
            return ["DATABASE", "SCHEMA"], [["DB", "PUBLIC"]]
        return ["status"], [["done"]]

    def _cancel_queries(self, queries):
        """A cancel completes only after the next status request, which forces the client to poll."""
        for query in queries:
            query.status = "ABORTING"
            query.cancel_count += 1

    def _send_json(self, data, error_message=None):
        status_fields = {
            "success": not error_message,
            "code": error_message and "003001",
            "message": error_message,
        }
        body = json.dumps({**status_fields, "data": data}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def _build_result(query_id, columns, rows, column_type):
    column_metadata = {
        "type": column_type,
        "nullable": True,
        "scale": 0,
        "precision": 9,
        "length": 99,
        "byteLength": 99,
    }
    return {
        "queryId": query_id,
        "queryResultFormat": "json",
        "rowtype": [{"name": name, **column_metadata} for name in columns],
        "rowset": rows,
        "total": len(rows),
        "returned": len(rows),
        "statementTypeId": 4096,
        "parameters": [],
    }

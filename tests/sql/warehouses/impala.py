"""A fake Impala coordinator, built on impyla's Thrift stubs. It executes no SQL.

A keyword in the statement selects the behaviour: `queued` and `endless` never finish, `empty_fetch` reports
FINISHED and then returns no rows for each fetch, `unbounded` returns rows indefinitely, and `failing` fails.
Any other SELECT returns one empty batch and then the rows 1, 2 and 3. As in Impala, a session outlives
its connection.
"""

import contextlib
import os
import socket
import socketserver
import threading
import time
from dataclasses import dataclass, field

from impala._thrift_gen.ImpalaService import ImpalaHiveServer2Service as service
from impala._thrift_gen.TCLIService import ttypes as hs2
from thrift.protocol.TBinaryProtocol import TBinaryProtocol
from thrift.transport import TSocket, TTransport

from tests.support.servers import HOST

SUCCESS_STATUS = hs2.TStatus(hs2.TStatusCode.SUCCESS_STATUS)
OperationState = hs2.TOperationState
_INITIAL_STATES = {
    "queued": OperationState.PENDING_STATE,
    "endless": OperationState.RUNNING_STATE,
    "failing": OperationState.ERROR_STATE,
}


@dataclass
class Operation:
    statement: str
    session: bytes
    connection_id: int
    state: int
    batches: list = field(default_factory=lambda: [[], [1, 2], [3]])
    poll_count: int = 0
    fetch_count: int = 0
    cancel_connection_id: int | None = None
    is_closed: bool = False


class FakeImpalaServer(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__((HOST, 0), _ConnectionHandler)
        self.url = f"impala://{HOST}:{self.server_address[1]}"
        self.connection_count = 0
        self.sessions = {}
        self.operations = {}
        self.drop_poll_count = 0
        # FetchResults blocks while this event is clear.
        self.can_fetch_return = threading.Event()
        self.can_fetch_return.set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *exc_info):
        self.can_fetch_return.set()
        self.shutdown()
        self.server_close()

    def list_received_queries(self, keyword):
        return [operation for operation in list(self.operations.values()) if keyword in operation.statement]

    def list_running_queries(self, keyword):
        return [
            operation
            for operation in self.list_received_queries(keyword)
            if not operation.is_closed and operation.cancel_connection_id is None
        ]


class _ConnectionHandler(socketserver.BaseRequestHandler):
    def handle(self):
        self.connection_id = self.server.connection_count = self.server.connection_count + 1
        stream = TSocket.TSocket()
        stream.setHandle(self.request)
        protocol = TBinaryProtocol(TTransport.TBufferedTransport(stream))
        processor = service.Processor(self)
        with contextlib.suppress(TTransport.TTransportException):
            while True:
                processor.process(protocol, protocol)

    def _get_operation(self, request):
        return self.server.operations[request.operationHandle.operationId.guid]

    def OpenSession(self, request):
        identifier = hs2.THandleIdentifier(os.urandom(16), os.urandom(16))
        self.server.sessions[identifier.guid] = identifier.secret
        return hs2.TOpenSessionResp(
            SUCCESS_STATUS, request.client_protocol, hs2.TSessionHandle(identifier), {}
        )

    def CloseSession(self, request):
        identifier = request.sessionHandle.sessionId
        if self.server.sessions.get(identifier.guid) != identifier.secret:
            status = hs2.TStatus(hs2.TStatusCode.ERROR_STATUS, errorMessage="Invalid session id: 0:0")
            return hs2.TCloseSessionResp(status)
        del self.server.sessions[identifier.guid]
        for operation in list(self.server.operations.values()):
            operation.is_closed |= operation.session == identifier.guid
        return hs2.TCloseSessionResp(SUCCESS_STATUS)

    def ExecuteStatement(self, request):
        statement, guid = request.statement, os.urandom(16)
        state = next(
            (state for keyword, state in _INITIAL_STATES.items() if keyword in statement),
            OperationState.FINISHED_STATE,
        )
        session = request.sessionHandle.sessionId.guid
        self.server.operations[guid] = Operation(statement, session, self.connection_id, state)
        handle = hs2.TOperationHandle(hs2.THandleIdentifier(guid, guid), 0, statement.startswith("SELECT"))
        return hs2.TExecuteStatementResp(SUCCESS_STATUS, handle)

    def GetOperationStatus(self, request):
        if self.server.drop_poll_count:
            self.server.drop_poll_count -= 1
            self.request.shutdown(socket.SHUT_RDWR)
        operation = self._get_operation(request)
        operation.poll_count += 1
        message = "Memory limit exceeded" if operation.state == OperationState.ERROR_STATE else None
        return hs2.TGetOperationStatusResp(SUCCESS_STATUS, operation.state, errorMessage=message)

    def GetResultSetMetadata(self, request):
        column_type = hs2.TTypeDesc([hs2.TTypeEntry(hs2.TPrimitiveTypeEntry(hs2.TTypeId.BIGINT_TYPE))])
        return hs2.TGetResultSetMetadataResp(
            SUCCESS_STATUS, hs2.TTableSchema([hs2.TColumnDesc("n", column_type, 0)])
        )

    def FetchResults(self, request):
        operation = self._get_operation(request)
        operation.fetch_count += 1
        self.server.can_fetch_return.wait()
        if "empty_fetch" in operation.statement:
            time.sleep(0.01)  # Emulates FETCH_ROWS_TIMEOUT_MS.
            return hs2.TFetchResultsResp(hs2.TStatus(hs2.TStatusCode.STILL_EXECUTING_STATUS), True)
        if "unbounded" in operation.statement:
            values = [7] * 500
        else:
            values = operation.batches.pop(0) if operation.batches else []
        rows = hs2.TRowSet(0, [], [hs2.TColumn(i64Val=hs2.TI64Column(values, b""))])
        return hs2.TFetchResultsResp(SUCCESS_STATUS, bool(values or operation.batches), rows)

    def CancelOperation(self, request):
        self._get_operation(request).cancel_connection_id = self.connection_id
        return hs2.TCancelOperationResp(SUCCESS_STATUS)

    def GetLog(self, request):
        return hs2.TGetLogResp(SUCCESS_STATUS, "")

    def CloseImpalaOperation(self, request):
        self._get_operation(request).is_closed = True
        return service.TCloseImpalaOperationResp(SUCCESS_STATUS)

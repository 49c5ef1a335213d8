"""The proxy's HTTP: a keep-alive server in front, and a client to the emulator behind."""

import contextlib
import http.client
import http.server
import socket
import sys
import threading
import traceback
import urllib.parse

from .call import Call, Hangup, Reply
from .clock import Clock

HOP_HEADERS = ("connection", "content-length", "transfer-encoding", "keep-alive", "expect", "date", "server")


def end_to_end(headers):
    return {name.lower(): value for name, value in headers if name.lower() not in HOP_HEADERS}


def ask_emulator(url, call, account):
    connection = http.client.HTTPConnection(urllib.parse.urlsplit(url).netloc, timeout=120)
    with contextlib.closing(connection):
        headers = end_to_end(call.headers.items())
        if account:
            headers["x-moto-account-id"] = account
        connection.request(call.method, call.path, call.body, headers)
        response = connection.getresponse()
        return Reply(response.status, response.read(), end_to_end(response.getheaders()))


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        try:
            if len(body) < length:
                raise Hangup
            self.send(
                self.server.answer(Call(self.command, self.path, self.headers, body, self.server.witness))
            )
        except Hangup:
            self.close_connection = True

    do_GET = do_PUT = do_POST

    def send(self, reply):
        whole = isinstance(reply.body, bytes)
        framing = {"content-length": str(len(reply.body))} if whole else {"connection": "close"}
        self.send_response_only(reply.status)
        date = self.date_time_string(self.server.clock.now())
        for name, value in {"date": date, **framing, **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        for piece in [reply.body] if whole else reply.body:
            self.wfile.write(piece)

    def log_message(self, *arguments):
        pass


class Server(http.server.ThreadingHTTPServer):
    """Answers each call with answer(call). What that raises by mistake is kept in `crashes`."""

    request_queue_size = 1024

    def __init__(self, answer, clock=None, witness=False):
        super().__init__(("127.0.0.1", 0), Handler)
        self.answer, self.clock, self.witness = answer, clock or Clock(), witness
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.crashes = []
        self.connections = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def process_request(self, request, address):
        self.connections.append(request)
        super().process_request(request, address)

    def handle_error(self, request, address):
        if not isinstance(sys.exc_info()[1], ConnectionError):  # tests kill their clients
            self.crashes.append(traceback.format_exc())

    def close(self):
        for each in (self.socket, *self.connections):
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
        self.shutdown()
        self.server_close()

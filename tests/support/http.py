"""An HTTP server on loopback that records what it is sent and answers as it is told."""

import json
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Answer:
    status: int = 200
    body: str = "ok"
    headers: dict = field(default_factory=dict)
    # Say nothing until the server is released or stopped.
    hang: bool = False
    # Send a header that never ends, a byte at a time.
    drip: bool = False


@dataclass
class Request:
    method: str
    path: str
    headers: dict
    body: bytes
    at: float

    @property
    def json(self):
        return json.loads(self.body)


class Receiver:
    """Use as a context manager. It gives the answers in `script` in order, and then `default`."""

    def __init__(self):
        self.requests = []
        self.script = deque()
        self.default = Answer()
        self.released = threading.Event()
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                answer = receiver.script.popleft() if receiver.script else receiver.default
                receiver.requests.append(
                    Request(self.command, self.path, dict(self.headers), body, time.monotonic())
                )
                if answer.hang:
                    receiver.released.wait()
                    return
                if answer.drip:
                    with suppress(OSError):
                        self.wfile.write(b"HTTP/1.1 200 OK\r\nX-Slow: ")
                        while not receiver.released.wait(0.02):
                            self.wfile.write(b"z")
                    return
                self.send_response(answer.status)
                for name, value in {"Content-Length": len(answer.body.encode()), **answer.headers}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(answer.body.encode())

            do_GET = do_POST

            def log_message(self, *_):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.address = f"127.0.0.1:{self.server.server_port}"
        self.url = f"http://{self.address}/hook"

    @property
    def events(self):
        """The JSON bodies received."""
        return [request.json for request in self.requests]

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.released.set()
        self.server.shutdown()
        self.server.server_close()

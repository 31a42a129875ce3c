"""Terraform's `http` backend, in memory and without locks. PATCH cuts a state short."""
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

STATES: dict[str, bytes] = {}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.reply(200 if self.path in STATES else 404, STATES.get(self.path, b""))

    def do_POST(self) -> None:
        STATES[self.path] = self.rfile.read(int(self.headers["Content-Length"]))
        self.reply(200)

    def do_PATCH(self) -> None:
        STATES[self.path] = STATES[self.path][:100]
        self.reply(200)

    def do_DELETE(self) -> None:
        del STATES[self.path]
        self.reply(200)

    def reply(self, status: int, body: bytes = b"") -> None:
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body)


HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()

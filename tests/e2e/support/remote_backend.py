"""One organisation with one remotely executed workspace, which accepts no run."""
import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

WORKSPACE = {
    "name": "app",
    "operations": True,
    "execution-mode": "remote",
    "terraform-version": "latest",
    "permissions": {"can-queue-run": True, "can-queue-apply": True, "can-update": True},
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        path = self.path.split("?")[0]
        if path.endswith("/ping"):
            self.reply(200, {})
        elif path.endswith("/entitlement-set"):
            self.reply(200, {"data": {"id": "org", "type": "entitlement-sets", "attributes": {"operations": True}}})
        elif path.endswith("/workspaces/app"):
            self.reply(200, {"data": {"id": "ws-1", "type": "workspaces", "attributes": WORKSPACE}})
        elif path.endswith("/workspaces"):
            self.reply(200, {"data": [{"id": "ws-1", "type": "workspaces", "attributes": WORKSPACE}]})
        else:
            self.reply(404, {"errors": [{"status": "404", "title": "not found"}]})

    def do_POST(self) -> None:
        self.reply(422, {"errors": [{"status": "422", "title": "a remote run was asked for"}]})

    def reply(self, status: int, body: dict) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "application/vnd.api+json")
        self.send_header("TFP-API-Version", "2.6")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()

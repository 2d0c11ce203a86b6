"""slow_chat.py PORT SECONDS: a chat server that takes that long over every reply."""

import json
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# It gains nothing, so that both runs search the same ground and only the waiting differs.
REPLY = "```python\ndef test_nothing():\n    assert True\n```"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        time.sleep(float(sys.argv[2]))
        body = json.dumps({"choices": [{"message": {"content": REPLY}}]}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()

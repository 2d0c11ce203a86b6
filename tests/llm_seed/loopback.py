"""A scripted chat server on loopback."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def raw(status, body, **headers):
    data = (body if isinstance(body, str) else json.dumps(body)).encode()

    def respond(handler):
        handler.send_response(status)
        handler.send_header("Content-Type", "application/json")
        handler.send_header("Content-Length", str(len(data)))
        for name, value in headers.items():
            handler.send_header(name.replace("_", "-"), value)
        handler.end_headers()
        handler.wfile.write(data)

    return respond


def says(text, finish="stop", usage=(100, 10)):
    choice = {"message": {"role": "assistant", "content": text}, "finish_reason": finish}
    counts = usage and {"prompt_tokens": usage[0], "completion_tokens": usage[1]}
    return raw(200, {"choices": [choice], "usage": counts})


def error(status, message, **fields):
    return raw(status, {"error": {"message": message, **fields}})


def silence(handler):
    handler.server.stopping.wait()


def hang_up(handler):
    pass


def trickle(handler):
    handler.send_response(200)
    handler.send_header("Content-Length", "1000000")
    handler.end_headers()
    while not handler.server.stopping.wait(0.02):
        handler.wfile.write(b" ")


class Server(ThreadingHTTPServer):
    """Gives each response of its script in turn, and repeats the last."""

    def __init__(self, *script):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script = list(script)
        self.requests = []
        self.keys = []
        self.paths = []
        self.stopping = threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.stopping.set()
        self.shutdown()
        self.server_close()

    def last_words(self):
        return [request["messages"][-1]["content"] for request in self.requests]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        self.request_body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.requests.append(self.request_body)
        server.paths.append(self.path)
        server.keys.append(self.headers["Authorization"])
        respond = server.script.pop(0) if len(server.script) > 1 else server.script[0]
        with contextlib.suppress(OSError):
            respond(self)

    def log_message(self, *_):
        pass

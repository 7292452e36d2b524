"""Servers in threads of the test's own process, on loopback."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from siftwell.api.server import base_url, listen, make_server


@contextmanager
def serving(service):
    """The base URL of the real application."""
    server = make_server(service)
    with listen("127.0.0.1", 0) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        url = base_url(listener)
        thread.start()
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join(30)


@contextmanager
def receiving(answer=lambda request: (204, {}, b"")):
    """Records each request. `answer` gives a status, headers and a body, or None to hang up."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            request = SimpleNamespace(
                method=self.command, path=self.path, headers=self.headers, body=body
            )
            requests.append(request)
            if reply := answer(request):
                status, headers, content = reply
                self.send_response(status)
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(content)

        do_GET = do_POST  # noqa: N815

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket.listen(100)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield SimpleNamespace(url=f"http://127.0.0.1:{server.server_port}", requests=requests)
        finally:
            server.shutdown()

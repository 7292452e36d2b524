"""A reverse proxy on loopback, which serves each of several servers under a prefix of its own."""

import threading
from contextlib import contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import urlsplit


@contextmanager
def proxying(**upstreams):
    """Strips the prefix and passes Host on. While `is_down`, it answers 502."""
    proxy = SimpleNamespace(is_down=False)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            prefix, _, path = self.path[1:].partition("/")
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            if proxy.is_down or prefix not in upstreams:
                self.send_error(502 if proxy.is_down else 404)
                return
            upstream = HTTPConnection(urlsplit(upstreams[prefix]).netloc, timeout=60)
            upstream.request(self.command, f"/{path}", body, dict(self.headers))
            answer = upstream.getresponse()
            content = answer.read()
            upstream.close()
            self.send_response_only(answer.status)
            for name, value in answer.getheaders():
                if name.lower() != "transfer-encoding":
                    self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST  # noqa: N815

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket.listen(100)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        proxy.url = f"http://127.0.0.1:{server.server_port}"
        try:
            yield proxy
        finally:
            server.shutdown()

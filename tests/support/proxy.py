"""A reverse proxy on loopback, which serves each of several servers under a prefix of its own."""

from contextlib import closing, contextmanager
from http.client import HTTPConnection
from urllib.parse import urlsplit

from tests.support.serving import receiving


@contextmanager
def proxying(**upstreams):
    """Strips the prefix and passes Host on. While `is_down`, it answers 502."""

    def forward(request):
        prefix, _, path = request.path[1:].partition("/")
        if proxy.is_down or prefix not in upstreams:
            return 502 if proxy.is_down else 404, {}, b"No server."  # Chromium wants a body.
        with closing(HTTPConnection(urlsplit(upstreams[prefix]).netloc, timeout=60)) as upstream:
            upstream.request(request.method, f"/{path}", request.body, dict(request.headers))
            answer = upstream.getresponse()
            content = answer.read()
        del answer.headers["transfer-encoding"]
        return answer.status, answer.headers, content

    with receiving(forward) as proxy:
        proxy.is_down = False
        yield proxy

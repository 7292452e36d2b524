"""Uvicorn, on a socket that is bound first so that a port in use is one clear line."""

import os
import socket

import uvicorn

from siftwell.api.app import create_app
from siftwell.errors import InputError
from siftwell.service import Service


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:
        number = getattr(error, "errno", None) or 0
        cause = os.strerror(number) if number > 0 else "no such host"
        raise InputError(
            f"Cannot listen on {host}, port {port}: {cause}. Give another --port or --host."
        ) from None
    # Asyncio sets this only on sockets of its own. Without it, small answers wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def base_url(listener: socket.socket) -> str:
    """Where a browser on this host finds the server."""
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def make_server(service: Service) -> uvicorn.Server:
    app = create_app(service)
    config = uvicorn.Config(
        app,
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_graceful_shutdown=round(service.settings.stop_timeout_seconds),
    )
    server = uvicorn.Server(config)
    app.state.endings.is_stopping = lambda: server.should_exit
    return server

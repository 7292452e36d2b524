import logging
from contextlib import suppress

import click

from siftwell.api.pages import first_sign_in_path
from siftwell.api.server import base_url, listen, make_server
from siftwell.cli.terminal import log_as_service, notify
from siftwell.scheduler.duties import Process, running_duties
from siftwell.service import Service
from siftwell.store.clock import database_time

_log = logging.getLogger(__name__)


@click.command()
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="0.0.0.0 listens on every interface; put a proxy with TLS in front.",
)
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0 picks one."
)
def serve(host: str, port: int) -> None:
    """Serve the HTTP API and the review pages until Ctrl-C or SIGTERM."""
    with Service() as service, listen(host.strip() or "127.0.0.1", port) as listener:
        log_as_service(service.settings)
        logging.getLogger("uvicorn").handlers = list(logging.getLogger("siftwell").handlers)
        service.database.fetch(database_time)
        if service.settings.broker_url:
            service.vet_broker()
        else:
            _log.warning("SIFTWELL_BROKER_URL is not set, so this server will accept no jobs.")
        server = make_server(service)
        _log.info("Serving on %s", base_url(listener))
        if path := first_sign_in_path(service):
            notify(f"Sign in with this link, which works once: {base_url(listener)}{path}")
        else:
            notify(
                f"Sign in at {base_url(listener)}/sign-in with a reviewer's token. To make one: "
                "siftwell token create NAME --role reviewer"
            )
        with (
            running_duties(service, Process.SERVER),
            suppress(KeyboardInterrupt),  # Uvicorn raises the signal again once it has stopped.
        ):
            server.run([listener])

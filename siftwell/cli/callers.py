"""`siftwell token` and `siftwell webhook`: who may call the service, and whom it calls."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime

import click

from siftwell.cli.terminal import notify, printable
from siftwell.errors import InputError
from siftwell.scheduler.webhooks import add_webhook
from siftwell.service import Service
from siftwell.store.access.tokens import Role, create_token, list_tokens, revoke_token
from siftwell.store.webhooks import Event, WebhookState, remove_webhook, webhook_states


@click.group()
def token() -> None:
    """Create, list and revoke the tokens that the HTTP API and the pages ask for."""


@token.command()
@click.argument("name")
@click.option(
    "--role",
    type=click.Choice([role.value for role in Role]),
    required=True,
    help="A service runs jobs; a reviewer gives verdicts.",
)
@click.option(
    "--source",
    "sources",
    metavar="NAME",
    multiple=True,
    help="A source that it reaches; may be repeated.",
)
@click.option("--all-sources", is_flag=True, help="It reaches every source and every job.")
def create(name: str, role: str, sources: tuple[str, ...], all_sources: bool) -> None:
    """Print a new token for NAME, a service or a person.

    A service reaches the jobs that it made and the sources that it is given. A reviewer reaches
    every source, unless some are given.
    """
    if sources and all_sources:
        raise InputError("Both --source and --all-sources are given. Choose one.")
    reached = None if all_sources or (role == Role.REVIEWER and not sources) else sources
    with Service() as service:
        click.echo(service.database.commit(create_token, name, Role(role), reached))
    notify(printable(f"It reaches {_reach(reached)}. Keep it now: only its hash is stored."))


def _reach(sources: Sequence[str] | None) -> str:
    if sources is None:
        return "all sources"
    return ", ".join(map(repr, sources)) or "only the jobs that it makes"


@token.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print a list of objects.")
def show_tokens(as_json: bool) -> None:
    """Show each token's name, role and reach, and whether it is revoked."""
    with Service() as service:
        tokens = service.database.fetch(list_tokens)
    if as_json:
        click.echo(json.dumps(list(map(asdict, tokens)), indent=2, default=datetime.isoformat))
        return
    for each in tokens:
        revoked = f", revoked {each.revoked_at:%Y-%m-%d}" if each.revoked_at else ""
        dates = f"created {each.created_at:%Y-%m-%d}{revoked}"
        line = f"{each.name}: {each.role} for {_reach(each.sources)}, {dates}"
        click.echo(printable(line))
    if not tokens:
        click.echo("There are no tokens yet.")


@token.command()
@click.argument("name")
def revoke(name: str) -> None:
    """Refuse NAME's token from the next request on."""
    with Service() as service:
        service.database.commit(revoke_token, name)
    notify(f"Revoked {name}.")


@click.group()
def webhook() -> None:
    """Choose the addresses that hear when a job ends, a schedule runs or a source drifts."""


@webhook.command()
@click.argument("url")
@click.option(
    "--event",
    "events",
    type=click.Choice([event.value for event in Event]),
    multiple=True,
    help="Send only this event; may be repeated.  [default: every event]",
)
def add(url: str, events: tuple[str, ...]) -> None:
    """POST events to URL from now on, and print the secret that signs them."""
    with Service() as service:
        webhook_id, secret = add_webhook(service, url, list(map(Event, events)))
    click.echo(secret)
    notify(f"Added webhook {webhook_id}. Give its receiver this secret now: it is not shown again.")


@webhook.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print a list of objects.")
def show_webhooks(as_json: bool) -> None:
    """Show each webhook, and how its deliveries are going."""
    with Service() as service:
        states = service.database.fetch(webhook_states)
    if as_json:
        click.echo(json.dumps(list(map(asdict, states)), indent=2, default=datetime.isoformat))
    else:
        click.echo("\n".join(map(_line, states)) or "There are no webhooks yet.")


@webhook.command()
@click.argument("webhook_id", metavar="ID", type=int)
def remove(webhook_id: int) -> None:
    """Remove a webhook, and the messages that wait for it. `webhook list` shows the ID."""
    with Service() as service:
        service.database.commit(remove_webhook, webhook_id)
    notify(f"Removed webhook {webhook_id}.")


def _line(state: WebhookState) -> str:
    delivered = f"{state.delivered_at:%Y-%m-%d %H:%M} UTC" if state.delivered_at else "never"
    error = f"; the last attempt failed: {state.error}" if state.error else ""
    return printable(
        f"{state.id} {state.address} ({', '.join(state.events) or 'every event'}): "
        f"{state.waiting:,} waiting, {state.given_up:,} given up, last reached {delivered}{error}"
    )

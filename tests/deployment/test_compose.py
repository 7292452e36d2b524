"""The promises that docs/deploy.md makes about docker-compose.yml."""

import csv
import re
import shlex
from functools import partial

import httpx
import yaml

from tests.support.servers import CHECKOUT, free_port, wait_until

TEXT = (CHECKOUT / "docker-compose.yml").read_text()
SERVICES = yaml.safe_load(TEXT)["services"]


def test_ports_are_published_on_loopback_only():
    ports = [port for service in SERVICES.values() for port in service.get("ports", [])]
    assert {port.partition(":")[0] for port in ports} == {"127.0.0.1"}


def test_no_password_has_a_default():
    assert set(re.findall(r"\$\{\w+_PASSWORD(..)", TEXT)) == {":?"}
    assert set(re.findall(r"_PASSWORD=(.*)", (CHECKOUT / ".env.example").read_text())) == {""}


def test_every_service_has_a_health_check():
    assert [name for name, service in SERVICES.items() if "healthcheck" not in service] == []


def test_the_services_score_a_file_as_plain_processes(shell, postgres_server, redis):
    """The file's own commands, variables and health checks. Only the addresses are the test's."""
    database = postgres_server.url("siftwell")
    postgres_server.drop_database(database)
    postgres_server.create_database("siftwell")
    port = free_port()
    dot_env = {
        "POSTGRES_PASSWORD": postgres_server.password,
        "REDIS_PASSWORD": redis.password,
        "SIFTWELL_SECRET_KEY": "made-up",
    }
    addresses = {
        "@postgres/": f"@127.0.0.1:{postgres_server.port}/",
        "@redis:6379": f"@127.0.0.1:{redis.port}",
        "0.0.0.0": "127.0.0.1",
        "8000": str(port),
    }
    text = re.sub("|".join(map(re.escape, addresses)), lambda found: addresses[found[0]], TEXT)
    text = re.sub(r"\$\{(\w+):\?[^}]*\}", lambda found: dot_env[found[1]], text)
    services = yaml.safe_load(text)["services"]
    ours = {n: each for n, each in services.items() if "build" in each and "profiles" not in each}
    assert set(ours) == {"api", "scheduler", "worker"}

    checks = {}
    for name, service in ours.items():
        check = shlex.join(service["healthcheck"]["test"][1:])
        checks[name] = partial(shell.succeeds, check, service["environment"])
        assert not checks[name]()
        shell.start(shlex.join(["siftwell", *service["command"]]), service["environment"])
    for name, check in checks.items():
        wait_until(check, f"{name} to be healthy", seconds=240, pause=1)

    run = partial(shell.run, variables=ours["worker"]["environment"])
    examples = CHECKOUT / "examples/reviews.csv"
    job = run(f"timeout 200 siftwell submit - --wait < {shlex.quote(str(examples))}").strip()
    rows = list(csv.DictReader(run(f"siftwell export {job} -o -").splitlines()))
    with examples.open(newline="", encoding="utf-8") as given:
        assert [row["id"] for row in rows] == [row["review_id"] for row in csv.DictReader(given)]
    assert {"negative", "positive"} <= {row["label"] for row in rows}
    token = run("siftwell token create shop --role service --all-sources").strip()
    bearer = {"Authorization": f"Bearer {token}"}
    status = httpx.get(f"http://127.0.0.1:{port}/v1/jobs/{job}", headers=bearer, trust_env=False)
    assert (status.json()["state"], status.json()["total"]) == ("done", len(rows))

    for process in shell.started:
        process.terminate()
    assert [process.wait(40) for process in shell.started] == [0, 0, 0]

import json
import re
import signal
import subprocess
import sys

import httpx

from siftwell.api.server import listen
from tests.api.conftest import refusal
from tests.support.servers import wait_until


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def test_everything_but_the_health_checks_needs_a_token(api):
    paths = api.get("/openapi.json").json()["paths"]
    assert {"/v1/jobs", "/v1/jobs/{id}/results", "/v1/review/status", "/metrics"} <= set(paths)
    del api.headers["Authorization"]
    for path, methods in [*paths.items(), ("/openapi.json", ["get"])]:
        for method in methods:
            for headers in ({}, bearer("sift_wrong"), {"Authorization": f"Basic {api.token}"}):
                answer = api.request(method, re.sub("{.*?}", "x", path), headers=headers)
                if path in ("/healthz", "/readyz"):
                    assert answer.json() == {"status": "ok"}
                else:
                    assert refusal(answer) == (401, "Authorization"), path
                    assert answer.headers["www-authenticate"] == "Bearer"


def test_a_token_has_a_role_is_stored_hashed_and_can_be_revoked(each_database, api, siftwell):
    (token,) = siftwell("token", "create", "night shift", "--role", "reviewer").stdout.split()
    assert token[-20:] not in str(api.rig.sql("SELECT * FROM tokens"))
    assert refusal(api.get("/v1/jobs", headers=bearer(token))) == (403, "Authorization")
    assert api.get("/metrics", headers=bearer(token)).status_code == 200
    again = siftwell("token", "create", "night shift", "--role", "service", status=1)
    assert "already named" in again.stderr

    siftwell("token", "revoke", "night shift")
    assert api.get("/metrics", headers=bearer(token)).status_code == 401
    assert "No token in use" in siftwell("token", "revoke", "night shift", status=1).stderr
    siftwell("token", "create", "night shift", "--role", "service")
    listed = json.loads(siftwell("token", "list", "--json").stdout)
    assert [(each["role"], bool(each["revoked_at"])) for each in listed] == [
        ("service", False),
        ("reviewer", True),
        ("service", False),
    ]
    assert siftwell("token", "list").stdout.count("revoked") == 1
    siftwell("token", "create", "a\x1b[2J", "--role", "service", status=1)


def test_serve_starts_on_loopback_without_a_broker_and_stops_cleanly(make_rig, siftwell):
    rig = make_rig()
    token = siftwell("token", "create", "shop", "--role", "service").stdout.strip()
    server = rig.start("serve", "--port", "0")
    url = wait_until(lambda: re.search(r"Serving on (http://127.0.0.1:\d+)", rig.log), "a URL")[1]
    body = {"reviews": [{"text": "private words"}]}
    answer = httpx.post(f"{url}/v1/jobs?code=hidden", json=body, headers=bearer(token), timeout=60)
    assert refusal(answer) == (503, None) and "SIFTWELL_BROKER_URL" in answer.text
    server.send_signal(signal.SIGTERM)
    assert server.wait(30) == 0
    assert "POST /v1/jobs 503" in rig.log
    assert not re.search(f"private|hidden|{token}|Traceback", rig.log)


def test_a_port_in_use_is_one_line(siftwell):
    with listen("127.0.0.1", 0) as taken:
        result = siftwell("serve", "--port", taken.getsockname()[1], status=1)
    assert result.stderr.count("\n") == 1 and "another --port" in result.stderr


def test_the_client_and_the_server_never_load_torch():
    check = (
        "import sys, siftwell; siftwell.Client; assert 'sqlalchemy' not in sys.modules; "
        "import siftwell.cli.serve; assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", check], check=True)

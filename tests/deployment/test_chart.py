"""The Helm chart, as a real API server judges it. No pod runs."""

import os
from contextlib import closing

import pytest
from prometheus_client import generate_latest

from siftwell.api.routes.monitoring import ServiceCollector
from siftwell.cli import main
from tests.support.kubernetes import PROGRAMS, ApiServer, Etcd, render_chart

pytestmark = pytest.mark.skipif(
    not PROGRAMS.exists() and not os.environ.get("CI"), reason="Run .ci/get-kubernetes."
)

EVERYTHING = ("workers.gpu.enabled=true", "autoscaling.enabled=true")
PATHS = {
    "Deployment": "/apis/apps/v1/namespaces/strict/deployments",
    "Service": "/api/v1/namespaces/strict/services",
}


def of_kind(kind, *settings):
    return {e["metadata"]["name"]: e for e in render_chart(*settings) if e["kind"] == kind}


def container_of(deployment):
    (container,) = deployment["spec"]["template"]["spec"]["containers"]
    return container


def test_an_api_server_accepts_it_under_the_restricted_pod_standard():
    labels = {"pod-security.kubernetes.io/warn": "restricted"}
    with Etcd() as etcd, ApiServer(etcd) as server, closing(server.client) as client:
        namespace = {"metadata": {"name": "strict", "labels": labels}}
        client.post("/api/v1/namespaces", json=namespace).raise_for_status()

        def complaint(manifest):
            options = {"dryRun": "All", "fieldValidation": "Strict"}
            answer = client.post(PATHS[manifest["kind"]], params=options, json=manifest)
            return answer.headers.get("warning") if answer.is_success else answer.text

        manifests = [e for e in render_chart() + render_chart(*EVERYTHING) if e["kind"] in PATHS]
        assert list(map(complaint, manifests)) == [None] * 9
        deployment = next(each for each in manifests if each["kind"] == "Deployment")
        del container_of(deployment)["securityContext"]
        assert "restricted" in complaint(deployment)


def test_every_pod_runs_a_real_command_within_limits_on_a_read_only_root():
    deployments = of_kind("Deployment", *EVERYTHING, "env.SIFTWELL_BATCH_BYTES=8000000")
    assert len(deployments) == 4
    for container in map(container_of, deployments.values()):
        probe = container["livenessProbe"].get("exec")
        for name, *options in [container["args"], *([probe["command"][1:]] if probe else [])]:
            main.get_command(None, name).make_context(name, options)
        assert {"cpu", "memory"} <= set(container["resources"]["limits"])
        assert container["securityContext"]["readOnlyRootFilesystem"]
        assert {"name": "SIFTWELL_BATCH_BYTES", "value": "8000000"} in container["env"]


def test_workers_scale_from_zero_on_metrics_that_an_idle_service_gives(make_rig, redis):
    scrape = generate_latest(ServiceCollector(make_rig().service)).decode().splitlines()
    deployments, scalers = (of_kind(kind, *EVERYTHING) for kind in ("Deployment", "ScaledObject"))
    assert len(scalers) == 2
    for scaler in (each["spec"] for each in scalers.values()):
        assert scaler["minReplicaCount"] == 0
        assert "replicas" not in deployments[scaler["scaleTargetRef"]["name"]]["spec"]
        for trigger in scaler["triggers"]:
            assert f"{trigger['metadata']['valueLocation']} 0.0" in scrape

"""A real Kubernetes API server on loopback, with no node, and Helm."""

import httpx
import yaml
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.support.plain_install import run
from tests.support.servers import CHECKOUT, Server, free_port

PROGRAMS = CHECKOUT / ".servers/kubernetes/bin"


def render_chart(*settings):
    options = [part for each in ("image=siftwell:test", *settings) for part in ("--set", each)]
    text = run(PROGRAMS / "helm", "template", "reviews", CHECKOUT / "deploy/helm", *options)
    return [each for each in yaml.safe_load_all(text) if each]


class Etcd(Server):
    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def command(self):
        return [
            PROGRAMS / "etcd",
            f"--listen-client-urls={self.url}",
            f"--advertise-client-urls={self.url}",
            f"--listen-peer-urls=http://127.0.0.1:{free_port()}",
        ]


class ApiServer(Server):
    def __init__(self, etcd):
        super().__init__()
        self.etcd = etcd
        self.client = httpx.Client(
            base_url=f"https://127.0.0.1:{self.port}",
            headers={"Authorization": f"Bearer {self.password}"},
            verify=False,  # It signs its own certificate.
            trust_env=False,
            timeout=60,
        )

    def prepare(self):
        (self.folder / "tokens").write_text(f"{self.password},test,test,system:masters\n")
        key = rsa.generate_private_key(65537, 2048).private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
        (self.folder / "key").write_bytes(key)

    def command(self):
        return [
            PROGRAMS / "kube-apiserver",
            f"--etcd-servers={self.etcd.url}",
            f"--secure-port={self.port}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--cert-dir=.",
            "--token-auth-file=tokens",
            "--service-account-issuer=test",
            "--service-account-key-file=key",
            "--service-account-signing-key-file=key",
        ]

    def answers(self):
        return super().answers() and self.client.get("/api/v1/namespaces").is_success

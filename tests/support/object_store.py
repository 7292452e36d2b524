"""A throwaway S3 server, SeaweedFS, that listens and calls on loopback only."""

import json
import socket
from contextlib import ExitStack

from pyarrow import fs

from tests.support.servers import Server, find_program

_PORTS = ["master.port", "volume.port", "filer.port"]
_PORTS += [f"{name}.grpc" for name in (*_PORTS, "s3.port")]


class S3Server(Server):
    """Has the bucket `lake`. In its first 15 seconds, a write may wait for the rest of them."""

    key = "made-up"

    @staticmethod
    def is_installed():
        try:
            return bool(find_program("weed"))
        except RuntimeError:
            return False

    @property
    def environment(self):
        return {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.port}",
            "AWS_ACCESS_KEY_ID": self.key,
            "AWS_SECRET_ACCESS_KEY": self.password,
            "AWS_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "no_proxy": "*",
        }

    def client(self):
        return fs.S3FileSystem(
            access_key=self.key,
            secret_key=self.password,
            region="us-east-1",
            endpoint_override=self.environment["AWS_ENDPOINT_URL"],
            allow_bucket_creation=True,
        )

    def prepare(self):
        keys = [{"accessKey": self.key, "secretKey": self.password}]
        identity = {"name": "tests", "credentials": keys, "actions": ["Admin"]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))

    def command(self):
        with ExitStack() as probes:
            probes.enter_context(socket.create_server(("127.0.0.1", self.port)))
            free = [probes.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in _PORTS]
            ports = [f"-{n}={s.getsockname()[1]}" for n, s in zip(_PORTS, free, strict=True)]
        options = f"""server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false
            -master.electionTimeout=300ms -master.heartbeatInterval=50ms -volume.max=100
            -master.volumeSizeLimitMB=200 -filer.localSocket=filer.sock -s3.localSocket=s3.sock
            -s3 -s3.port={self.port} -s3.port.iceberg=0 -s3.config=s3.json"""
        return [find_program("weed"), *options.split(), *ports]

    def answers(self):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", self.port)):
                return False
        try:
            self.client().create_dir("lake")
        except OSError:
            return False
        return True


class Folder:
    """A prefix of a test's own. As a string, it is its address."""

    def __init__(self, client, key):
        self._client, self._key = client, key

    def __str__(self):
        return f"s3://{self._key}"

    def put(self, name, content):
        with self._client.open_output_stream(f"{self._key}/{name}", compression=None) as stream:
            stream.write(content.encode() if isinstance(content, str) else content)
        return f"{self}/{name}"

    def get(self, name):
        with self._client.open_input_file(f"{self._key}/{name}") as file:
            return file.read()

    def delete(self, name):
        self._client.delete_file(f"{self._key}/{name}")

    def names(self):
        found = self._client.get_file_info(fs.FileSelector(self._key, True, True))
        return sorted(each.path.removeprefix(f"{self._key}/") for each in found if each.is_file)

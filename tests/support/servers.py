"""Throwaway Redis and PostgreSQL servers on free loopback ports."""

import os
import pwd
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import psycopg
import redis

CHECKOUT = Path(__file__).resolve().parents[2]


def wait_until(condition, what, seconds=60, pause=0.02):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"Waited {seconds} s for {what}.")
        time.sleep(pause)
    return value


def find_program(name):
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    folders = [CHECKOUT / ".servers/bin", os.environ.get("PATH", ""), *debian]
    if program := shutil.which(name, path=os.pathsep.join(map(str, folders))):
        return program
    raise RuntimeError(f"{name} is missing. Run `make test`, or install Redis and PostgreSQL.")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Server:
    """Keeps its port and its data when it is stopped and started again."""

    stop_signal = signal.SIGKILL

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="siftwell-test-"))
        self.password = secrets.token_hex(8)
        self.process = None
        self.user = {}
        self.port = free_port()

    def __enter__(self):
        try:
            self.prepare()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception):
        self.stop()
        shutil.rmtree(self.folder)

    def prepare(self):
        pass

    def answers(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def start(self):
        if self.process:
            return
        log = self.folder / "log"
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                self.command(), stdout=output, stderr=output, cwd=self.folder, **self.user
            )

        def is_up():
            assert self.process.poll() is None, log.read_text()
            return self.answers()

        wait_until(is_up, f"{type(self).__name__} to start")

    def stop(self):
        if self.process:
            self.thaw()
            self.process.send_signal(self.stop_signal)
            self.process.wait(30)
            self.process = None

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)


class RedisServer(Server):
    """Saves nothing, so a restart loses every message."""

    def __init__(self, *options):
        super().__init__()
        self.options = list(map(str, options))

    @property
    def url(self):
        return f"redis://:{self.password}@127.0.0.1:{self.port}/0"

    def client(self):
        return redis.Redis.from_url(self.url)

    def command(self):
        options = ["--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        return [
            find_program("redis-server"),
            *options,
            "--requirepass",
            self.password,
            *self.options,
        ]


class SentinelServer(Server):
    """Watches one Redis under the name `main`."""

    def __init__(self, master):
        super().__init__()
        self.master = master

    def prepare(self):
        lines = [
            f"port {self.port}",
            "bind 127.0.0.1",
            f"requirepass {self.password}",
            f"sentinel monitor main 127.0.0.1 {self.master.port} 1",
            f"sentinel auth-pass main {self.master.password}",
        ]
        (self.folder / "sentinel.conf").write_text("\n".join(lines))

    def client(self):
        return redis.Redis("127.0.0.1", self.port, password=self.password)

    def command(self):
        return [find_program("redis-server"), "sentinel.conf", "--sentinel"]


class PostgresServer(Server):
    stop_signal = signal.SIGQUIT  # An immediate shutdown: the next start recovers as from a crash.

    def __init__(self, durable=False):
        super().__init__()
        self.fsync = "on" if durable else "off"

    def url(self, database="postgres"):
        return f"postgresql://siftwell:{self.password}@127.0.0.1:{self.port}/{database}"

    def create_database(self, name=None):
        name = name or f"test_{secrets.token_hex(6)}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def drop_database(self, url):
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"DROP DATABASE IF EXISTS {url.rpartition('/')[2]} (FORCE)")

    def prepare(self):
        (self.folder / "password").write_text(self.password)
        (self.folder / "password").chmod(0o644)
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            self.user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
        options = "-D data -U siftwell --pwfile password -A scram-sha-256 -E UTF8 --no-locale -N"
        command = [find_program("initdb"), *options.split()]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, **self.user)
        assert done.returncode == 0, done.stderr

    def command(self):
        options = ["-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-c", f"fsync={self.fsync}"]
        return [find_program("postgres"), "-D", "data", *options]

    def answers(self):
        try:
            psycopg.connect(self.url(), connect_timeout=5).close()
        except psycopg.OperationalError:
            return False
        return True

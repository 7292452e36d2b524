"""This checkout or an earlier commit, run as processes, so that both are timed alike."""

import json
import os
import subprocess
import sys
import tarfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from tests.support.servers import CHECKOUT

OURS = "Siftwell"
against_option = click.option(
    "--against", metavar="COMMIT", help="Also time that commit, with its own default model."
)

# Scores the texts on its first line again at each further line.
_SCORING = """
import json, sys
from siftwell.models.bundle import find_bundle
from siftwell.models.scorer import Scorer
scorer, texts = Scorer(find_bundle(), "cpu", 1), json.loads(input())
for _ in sys.stdin:
    print(len(scorer.score(texts)), flush=True)
"""


@dataclass(frozen=True)
class Release:
    name: str
    folder: Path

    def python(
        self, *arguments: object, variables: dict[str, str], **options: Any
    ) -> subprocess.Popen[str]:
        paths = filter(None, [str(self.folder), variables.get("PYTHONPATH")])
        own = {name: text for name, text in os.environ.items() if not name.startswith("SIFTWELL_")}
        environment = own | variables | {"PYTHONPATH": os.pathsep.join(paths)}
        environment.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.
        command = [sys.executable, "-P", *map(str, arguments)]
        return subprocess.Popen(command, env=environment, text=True, **options)

    @contextmanager
    def scoring(self, texts: list[str]) -> Iterator[Callable[[], None]]:
        """A call that scores the texts on one thread of a warm process."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with self.python("-c", _SCORING, variables={}, **pipes) as process:
            print(json.dumps(texts), file=process.stdin)

            def score() -> None:
                print(file=process.stdin, flush=True)
                assert int(process.stdout.readline()) == len(texts)

            yield score


THIS = Release(OURS, CHECKOUT)


def release_at(commit: str) -> Release:
    folder = CHECKOUT / "build/bench" / commit
    if not folder.exists():
        command = ["git", "-C", CHECKOUT, "archive", commit]
        with (
            subprocess.Popen(command, stdout=subprocess.PIPE) as git,
            tarfile.open(fileobj=git.stdout, mode="r|") as files,
        ):
            files.extractall(folder, filter="data")
    return Release(f"{OURS} at {commit}", folder)

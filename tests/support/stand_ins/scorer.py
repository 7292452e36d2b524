"""A scorer that needs no torch, and misbehaves on reviews that ask it to.

It reports to, and takes its cues from, files in the folder STAND_IN_FOLDER.
With STAND_IN_REAL, it does all that around the real scorer, whose results it gives.
Each call lasts STAND_IN_SECONDS, and does not end while the file `paused` exists.
"""

import json
import os
import signal
import time
import zlib
from pathlib import Path
from types import SimpleNamespace

import pyarrow as pa

from siftwell.errors import DeviceError

RAISE = "[raise]"  # Raises, until the file `cured` exists.
CRASH = "[crash]"  # Kills the process.
HOLD = "[hold]"  # Waits until the file `released` exists.
DEVICE_FAULT = "[device]"  # Fails once, as a GPU does.
UNEXPLAINABLE = "[unexplainable]"  # Scores well, but `explain` raises.


def probability(text):
    return zlib.crc32(text.encode()) / 2**32


class Scorer:
    def __init__(self, bundle, device=None, threads=None, real=None):
        self.bundle, self.real = bundle, real
        self.folder = Path(os.environ["STAND_IN_FOLDER"])
        self.own_columns = [
            (field.name, field.type == pa.string())
            for field in bundle.result_schema
            if field.type in (pa.string(), pa.float64())
        ]
        card = os.environ.get("CUDA_VISIBLE_DEVICES")
        self.report("loads", device=device, threads=threads, card=card, model=bundle.hash)

    def report(self, kind, **facts):
        with (self.folder / kind).open("a") as log:
            log.write(json.dumps({"pid": os.getpid(), "parent": os.getppid(), **facts}) + "\n")

    def score(self, texts, ids=None, threshold=None):
        texts = texts if isinstance(texts, list) else texts.to_pylist()
        if self.real:
            results = self.real.score(texts, threshold=threshold)
        else:
            rows = [self.row(text, threshold or 0) for text in texts]
            results = pa.Table.from_pylist(rows, self.bundle.result_schema)
        self.report("calls", texts=texts, host=os.environ.get("STAND_IN_HOST"))
        self.misbehave(" ".join(filter(None, texts)))
        return results

    def explain(self, texts):
        """Each text's first word."""
        if self.real:
            return self.real.explain(texts)
        self.report("explanations", texts=texts)
        if any(UNEXPLAINABLE in text for text in texts):
            raise ValueError(texts)
        return [[SimpleNamespace(start=0, end=len(text.split()[0]), weight=1.0)] for text in texts]

    def misbehave(self, text):
        if (self.folder / "broken").exists():
            raise RuntimeError("broken")
        if RAISE in text and not (self.folder / "cured").exists():
            raise ValueError(text)
        if CRASH in text:
            os.kill(os.getpid(), signal.SIGKILL)
        if DEVICE_FAULT in text and not (self.folder / "faulted").exists():
            (self.folder / "faulted").touch()
            raise DeviceError("The device has failed.")
        while HOLD in text and not (self.folder / "released").exists():
            time.sleep(0.02)
        while (self.folder / "paused").exists():
            time.sleep(0.02)
        time.sleep(float(os.environ.get("STAND_IN_SECONDS", 0)))

    def row(self, text, threshold):
        if not (text and text.strip()):
            return {"error": "empty_text", "needs_review": False, "tokens": 0}
        positive = probability(text)
        confidence = max(positive, 1 - positive)
        own = {
            name: f"{name}: {text}" if is_text else positive / 3
            for name, is_text in self.own_columns
        }
        return own | {
            "label": "positive" if positive > 0.5 else "negative",
            "p_negative": 1 - positive,
            "p_positive": positive,
            "confidence": confidence,
            "needs_review": confidence < threshold,
            "review_reason": "low_confidence" if confidence < threshold else None,
            "error": None,
            "tokens": len(text.split()),
        }

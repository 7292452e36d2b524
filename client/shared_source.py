"""Builds the package from the same source files as `siftwell.Client`."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class SharedSource(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if Path(self.root, "PKG-INFO").exists():  # An sdist has its copies already.
            return
        for name in ("client.py", "errors.py"):
            source = Path(self.root).parent / "siftwell" / name
            build_data["force_include"][str(source)] = f"siftwell_client/{name}"

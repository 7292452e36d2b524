"""Headless Chromium: the machine's own, or else the one that Playwright installed."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright


@contextmanager
def chromium():
    found = map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=next(filter(None, found), None),
            args=["--disable-quic", "--no-proxy-server"],
        )

"""The Chromium on PATH, driven by Playwright, with no traffic of its own."""

from __future__ import annotations

import contextlib
import shutil
from collections.abc import Iterator

from playwright.sync_api import Browser, sync_playwright

_PROGRAMS = ("chromium", "chromium-browser", "google-chrome")
_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@contextlib.contextmanager
def chromium() -> Iterator[Browser]:
    program = next(filter(None, map(shutil.which, _PROGRAMS)), None)
    if not program:
        raise RuntimeError("The page's tests need Chromium on PATH: apt-get install chromium")
    with sync_playwright() as playwright:
        with contextlib.closing(playwright.chromium.launch(executable_path=program, args=_QUIET)) as browser:
            yield browser

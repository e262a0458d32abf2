"""A batch of events or a long walk makes many small objects and no cycles. Scanning them takes a third of the time."""

from __future__ import annotations

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """Of overlapping pauses in several threads, the first ends them all, so the collector is never off for long."""
    if not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()

"""A batch of events or a long walk makes many small objects and no cycles. Scanning them takes a third of the time."""

from __future__ import annotations

import contextlib
import gc
import threading
from collections.abc import Iterator


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """The collector is the whole process's, so a server's request threads, as in Airflow's, leave it alone."""
    if not gc.isenabled() or threading.current_thread() is not threading.main_thread():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()

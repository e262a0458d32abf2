"""Ids are 63-bit hashes of what they name: no writer looks one up, and a rebuilt store has the same ones."""

from __future__ import annotations

import functools
import hashlib


def digest(data: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest(), "big") >> 1


@functools.lru_cache(maxsize=4096)
def id_of(*parts: str) -> int:
    """The id of a dataset or a job, from its namespace and name; with a run id after those, a run's key."""
    return digest("\0".join(parts).encode(errors="replace"))


def leaf_of(name: str) -> str:
    """The last part of a dotted name or a path, in lower case."""
    name = name.rstrip("/")
    return name[max(name.rfind("."), name.rfind("/")) + 1 :].lower()

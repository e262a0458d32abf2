"""Amazon's S3 operators and sensors, from their rendered fields."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from airflow_lineage_provider.capture.task_view import Extractor, TaskView
from airflow_lineage_provider.dataset_names import object_id
from airflow_lineage_provider.errors import LineageError
from airflow_lineage_provider.facts import Facts
from airflow_lineage_provider.model import Dataset, DatasetId, Flow, Gap, Lineage

MAX_OBJECTS = 100
"""A task that names more objects is said to use their folders."""


def s3_id(bucket: str | None, key: str) -> DatasetId:
    """A full URL, in any form that S3Hook takes, names the same dataset as a bucket with a key."""
    if url := re.fullmatch(r"(?is)s3[an]?://([^/]+)(.*)", key) or re.fullmatch(
        r"(?s)https://(?:s3[.-][^/]+/|(?=[^/]+\.s3[.-]))([^/]+?)(?:\.s3[.-][^/]+)?(/.*)", key
    ):
        return object_id("s3", url[1], url[2])
    if not bucket:
        raise LineageError(f"The key {key!r} comes with no bucket, and is no s3:// URL.")
    return object_id("s3", bucket, key)


def folder_of(dataset: DatasetId) -> DatasetId:
    return DatasetId(dataset.namespace, posixpath.dirname(dataset.name) or "/")


def copied(source: DatasetId | None, target: DatasetId | None) -> Lineage:
    """Files that are read or written. With both, the one is made from the other."""
    return Lineage(
        inputs=[Dataset(source, "FILE")] if source else [],
        outputs=[Dataset(target, "FILE")] if target else [],
        flows=[Flow((source,), target)] if source and target else [],
    )


class Object(NamedTuple):
    """The attributes of an operator that name an object or a prefix."""

    bucket: str | None
    key: str

    def of(self, operator: Any) -> DatasetId:
        return s3_id(self.bucket and getattr(operator, self.bucket), getattr(operator, self.key) or "")


class Copy(NamedTuple):
    reads: Object | None = None
    writes: Object | None = None

    def __call__(self, task: TaskView) -> Facts:
        source, target = (side.of(task.operator) if side else None for side in self)
        return Facts(copied(source, target))


def _delete(task: TaskView) -> Facts:
    operator = task.operator
    # With a prefix or dates, only the operator's own listing tells which objects went.
    keys = operator.keys or (getattr(operator, "_keys", None) if task.phase == "complete" else None)
    objects = [object_id("s3", operator.bucket, key) for key in _as_list(keys)]
    named, gaps = _few(objects)
    # A folder that stands for its objects has not been dropped.
    outputs = [Dataset(each, "FILE", lifecycle=None if gaps else "DROP") for each in named]
    return Facts(Lineage(outputs=outputs, flows=[Flow((), each) for each in named], gaps=gaps))


def _list(task: TaskView) -> Facts:
    operator = task.operator
    prefix = operator.prefix or ""
    prefix = _up_to(r"[*?\[]", prefix) if getattr(operator, "apply_wildcard", False) else prefix
    return Facts(copied(s3_id(operator.bucket, prefix), None))


def _key_sensor(task: TaskView) -> Facts:
    operator = task.operator
    keys = _as_list(operator.bucket_key)
    if operator.wildcard_match:
        keys = [_up_to(r"[*?\[]", key) for key in keys]
    elif getattr(operator, "use_regex", False):
        # A pattern need only match the start of a key, so even one with no special character names a folder.
        keys = [_up_to(r"[*?\[\\(+{|]|$", key.removeprefix("^")) for key in keys]
    named, gaps = _few(s3_id(operator.bucket_name, key) for key in keys)
    return Facts(Lineage(inputs=[Dataset(each, "FILE") for each in named], gaps=gaps))


def _as_list(keys: Any) -> list[str]:
    return [keys] if keys and isinstance(keys, str) else list(keys or [])


def _up_to(special: str, pattern: str) -> str:
    """End a pattern at its first special character, with the star that makes it name a folder."""
    found = re.search(special, pattern)
    return pattern[: found.start()] + "*" if found else pattern


def _few(objects: Iterable[DatasetId]) -> tuple[list[DatasetId], list[Gap]]:
    named = list(dict.fromkeys(objects))
    if (count := len(named)) <= MAX_OBJECTS:
        return named, []
    while len(named) > MAX_OBJECTS and (folders := list(dict.fromkeys(map(folder_of, named)))) != named:
        named = folders
    return named, [Gap(f"{count:,} objects are more than {MAX_OBJECTS}, so their folders are named in their place.")]


EXTRACTORS: dict[str, Extractor] = {
    "S3CopyObjectOperator": Copy(
        reads=Object("source_bucket_name", "source_bucket_key"), writes=Object("dest_bucket_name", "dest_bucket_key")
    ),
    "S3CopyPrefixOperator": Copy(
        reads=Object("source_bucket_name", "source_bucket_prefix"),
        writes=Object("dest_bucket_name", "dest_bucket_prefix"),
    ),
    "S3CreateObjectOperator": Copy(writes=Object("s3_bucket", "s3_key")),
    "S3DeleteObjectsOperator": _delete,
    "S3FileTransformOperator": Copy(reads=Object(None, "source_s3_key"), writes=Object(None, "dest_s3_key")),
    "S3KeySensor": _key_sensor,
    "S3KeysUnchangedSensor": Copy(reads=Object("bucket_name", "prefix")),
    "S3ListOperator": _list,
    "S3ListPrefixesOperator": _list,
    "S3ReadObjectOperator": Copy(reads=Object("s3_bucket", "s3_key")),
}

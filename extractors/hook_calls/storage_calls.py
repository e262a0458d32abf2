"""The watched methods of S3Hook and ObjectStoragePath, and what other hooks tell Airflow's collector."""

from __future__ import annotations

import functools
from types import ModuleType
from typing import Any

from airflow_lineage_provider.capture.patching import Call, Observer, watch_method, when_imported
from airflow_lineage_provider.dataset_names import object_id
from airflow_lineage_provider.extractors.hook_calls import local_files
from airflow_lineage_provider.extractors.hook_calls.journal import Journal, Step, observer
from airflow_lineage_provider.extractors.hook_calls.origin import Origin
from airflow_lineage_provider.extractors.s3 import s3_id
from airflow_lineage_provider.extractors.transfers import path_id
from airflow_lineage_provider.model import DatasetId


def _object(call: Call, key: str = "key", bucket: str = "bucket_name") -> DatasetId:
    name = call.argument(key)
    is_complete = call.argument(bucket) or "://" in name
    return s3_id(call.argument(bucket) if is_complete else call.instance.service_config.get("bucket_name"), name)


def _upload(journal: Journal, origin: Origin, path: Any, target: DatasetId | None) -> None:
    if target and (query := local_files.query_behind(journal, path)):
        journal.add_step(Step(origin, None, query.target))
        query.target = target
    journal.add_step(Step(origin, local_files.as_source(journal, path), target))


def _download(journal: Journal, origin: Origin, source: DatasetId, path: Any) -> None:
    journal.add_step(Step(origin, source, path and local_files.as_target(path)))
    if path:
        local_files.note_copy(journal, path, source)


@observer
def _s3_read(journal: Journal, call: Call, origin: Origin) -> None:
    journal.add_step(Step(origin, _object(call), None))


@observer
def _s3_read_match(journal: Journal, call: Call, origin: Origin) -> None:
    if call.result is not None:
        journal.add_step(Step(origin, object_id("s3", call.result.bucket_name, call.result.key), None))


@observer
def _s3_write(journal: Journal, call: Call, origin: Origin) -> None:
    path = call.argument("filename") or getattr(call.argument("file_obj"), "name", None)
    if path and not isinstance(path, int):  # an unnamed temporary file has its descriptor as its name
        _upload(journal, origin, path, _object(call))
    else:
        journal.add_step(Step(origin, None, _object(call)))


@observer
def _s3_download(journal: Journal, call: Call, origin: Origin) -> None:
    _download(journal, origin, _object(call), call.result)


@observer
def _s3_sync(journal: Journal, call: Call, origin: Origin) -> None:
    source = object_id("s3", call.argument("bucket_name"), call.argument("s3_prefix", ""))
    _download(journal, origin, source, call.argument("local_dir"))


@observer
def _s3_copy(journal: Journal, call: Call, origin: Origin) -> None:
    source, target = (_object(call, f"{side}_bucket_key", f"{side}_bucket_name") for side in ("source", "dest"))
    journal.add_step(Step(origin, source, target))


@observer
def _s3_delete(journal: Journal, call: Call, origin: Origin) -> None:
    keys = call.argument("keys")
    for key in [keys] if isinstance(keys, str) else keys if isinstance(keys, list | tuple) else ():
        journal.add_step(Step(origin, None, object_id("s3", call.argument("bucket"), key), deletes=True))


@observer
def _s3_client(journal: Journal, call: Call, origin: Origin) -> None:
    is_s3 = any(owner.__name__ == "S3Hook" for owner in type(call.instance).__mro__)
    if is_s3 and call.caller.f_code is origin.code:
        journal.add_gap(origin, f"The task used S3Hook.{call.function.__name__}(). What it did with that is not known.")


@observer
def _path_open(journal: Journal, call: Call, origin: Origin) -> None:
    mode = call.argument("mode", "r") if call.function.__name__ == "open" else call.function.__name__[0]
    if "r" in mode:
        journal.add_step(Step(origin, local_files.as_source(journal, call.instance), None))
    if "r" not in mode or "+" in mode:
        journal.add_step(Step(origin, None, local_files.as_target(call.instance)))


@observer
def _path_copy(journal: Journal, call: Call, origin: Origin) -> None:
    source, target = call.instance, call.argument("dst") or call.argument("path") or call.argument("target")
    if call.function.__name__ == "rename" and isinstance(target, str) and not target.startswith("/"):
        target = target if "://" in target else source.parent / target
    if path_id(source).namespace == "file":
        _upload(journal, origin, source, local_files.as_target(target))
    else:
        _download(journal, origin, path_id(source), target)


@observer
def _path_delete(journal: Journal, call: Call, origin: Origin) -> None:
    journal.add_step(Step(origin, None, path_id(call.instance), deletes=True))


@observer
def _collected(journal: Journal, call: Call, origin: Origin) -> None:
    if type(call.argument("context")).__name__ == "ObjectStoragePath":  # seen when it was opened
        return
    parts = call.argument("asset_kwargs") or call.argument("dataset_kwargs") or {}
    scheme, location = call.argument("scheme"), call.argument("uri") or parts.get("path")
    if scheme and isinstance(parts.get("key"), str) and parts.get("bucket"):
        location = f"{scheme}://{parts['bucket']}/{parts['key']}"
    if not location or (scheme != "file" and "://" not in str(location)):
        journal.add_gap(origin, "A hook reported an asset that has no URI, so it is left out.")
    elif "input" in call.function.__name__:
        journal.add_step(Step(origin, local_files.as_source(journal, location), None))
    else:
        journal.add_step(Step(origin, None, local_files.as_target(location)))


S3_METHODS = {
    **dict.fromkeys(("read_key", "get_key", "select_key"), _s3_read),
    "get_wildcard_key": _s3_read_match,
    **dict.fromkeys(("load_string", "load_bytes", "load_file", "load_file_obj"), _s3_write),
    "download_file": _s3_download,
    "sync_to_local_dir": _s3_sync,
    "copy_object": _s3_copy,
    "delete_objects": _s3_delete,
    **dict.fromkeys(("get_conn", "get_bucket"), _s3_client),
}
PATH_METHODS = {
    **dict.fromkeys(("open", "read_text", "read_bytes", "read_block", "write_text", "write_bytes"), _path_open),
    **dict.fromkeys(("copy", "move", "rename"), _path_copy),
    "unlink": _path_delete,
}
_COLLECTOR_METHODS = {f"add_{side}_{noun}": _collected for side in ("input", "output") for noun in ("asset", "dataset")}


@functools.cache
def install() -> None:
    when_imported("airflow.providers.amazon.aws.hooks.s3", functools.partial(_watch, ["S3Hook"], S3_METHODS))
    for module in ("airflow.sdk.io.path", "airflow.io.path"):
        when_imported(module, functools.partial(_watch, ["ObjectStoragePath"], PATH_METHODS))
    for module in ("airflow.sdk.lineage", "airflow.lineage.hook"):
        when_imported(module, functools.partial(_watch, ["HookLineageCollector", "NoOpCollector"], _COLLECTOR_METHODS))


def _watch(classes: list[str], methods: dict[str, Observer], module: ModuleType) -> None:
    # Not getattr: a module that has moved forwards it to the new one, with a warning.
    for owner in filter(None, map(vars(module).get, classes)):
        for name, observe in methods.items():
            watch_method(owner, name, observe, inherited=True)

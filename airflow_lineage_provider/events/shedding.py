"""Makes an event small enough for its receiver."""

from __future__ import annotations

import json
from collections import Counter
from typing import Any

from airflow_lineage_provider.events import spec
from airflow_lineage_provider.events.run_facets import with_gaps
from airflow_lineage_provider.model import Gap, Json

_PLACES = ("facets", "inputFacets", "outputFacets")
# Small, and without them a consumer misplaces the run or takes a dropped table for a written one.
_KEPT = {"parent", "jobType", "processing_engine", "nominalTime", "lifecycleStateChange", "errorMessage"}
_MAX_ERROR_TEXT, _MAX_ERRORS, _MAX_NAMED = 1000, 5, 8
_ROOM_FOR_NOTE = 1000


def shed(event: Json, max_bytes: int) -> Json:
    """The event if it fits, or else a copy without its bulkiest facets, which `extractionError` names.

    Its datasets always stay, so an event with very many can still exceed `max_bytes`.
    """
    if _size(event) <= max_bytes:
        return event
    event = {
        **event,
        "run": _copy(event["run"]),
        "job": _copy(event["job"]),
        "inputs": [_copy(dataset) for dataset in event.get("inputs", ())],
        "outputs": [_copy(dataset) for dataset in event.get("outputs", ())],
    }
    run_facets = event["run"].setdefault("facets", {})
    cut = _cut_errors(run_facets)
    excess = _size(event) + _ROOM_FOR_NOTE - max_bytes
    errors = run_facets.pop("extractionError", {})

    candidates = [
        (key, facets, _size({key: body}) - 2)
        for holder in (event["run"], event["job"], *event["inputs"], *event["outputs"])
        for facets in (holder[place] for place in _PLACES if place in holder)
        for key, body in facets.items()
        if key not in _KEPT
    ]
    # The job's exact edges go last: without them every input seems to feed every output.
    candidates.sort(key=lambda each: (each[0] == "lineage" and each[1] is event["job"].get("facets"), -each[2]))
    dropped: Counter[str] = Counter()
    for key, facets, size in candidates:
        if excess <= 0:
            break
        del facets[key]
        dropped[key[:40]] += 1
        excess -= size
    run_facets |= spec.RUN.stamp({"extractionError": with_gaps(errors, [Gap(_note(max_bytes, dropped, cut))])})
    return event


def _size(value: Any) -> int:
    """With spaces and escapes, as the least compact transport writes it."""
    return len(json.dumps(value))


def _copy(holder: Json) -> Json:
    return {key: dict(value) if key in _PLACES else value for key, value in holder.items()}


def _cut_errors(facets: Json) -> list[str]:
    """Shorten the two facets that must stay however long they are, and name those that changed."""
    shorter = {}
    if failure := facets.get("errorMessage"):
        shorter["errorMessage"] = _with_short_texts(failure)
    if gaps := facets.get("extractionError"):
        shorter["extractionError"] = {**gaps, "errors": list(map(_with_short_texts, gaps["errors"][:_MAX_ERRORS]))}
    cut = [key for key, body in shorter.items() if body != facets[key]]
    facets |= shorter
    return cut


def _with_short_texts(body: Json) -> Json:
    """Keep both ends of a text: a stack trace names its cause last."""
    half = _MAX_ERROR_TEXT // 2
    return {
        key: f"{text[:half]}\n...\n{text[-half:]}" if isinstance(text, str) and len(text) > _MAX_ERROR_TEXT else text
        for key, text in body.items()
    }


def _note(max_bytes: int, dropped: Counter[str], cut: list[str]) -> str:
    names = [key if count == 1 else f"{key} ({count:,} times)" for key, count in dropped.items()]
    if len(names) > _MAX_NAMED:
        names[_MAX_NAMED:] = [f"{len(names) - _MAX_NAMED:,} more"]
    note = f"The event was larger than {max_bytes:,} bytes."
    if names:
        note += f" Facets left out: {', '.join(names)}."
    if cut:
        note += f" Facets shortened: {', '.join(cut)}."
    return note

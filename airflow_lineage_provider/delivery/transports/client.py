"""Transports that run the client's own code: Google's, Amazon DataZone's, remote files, transformers and users' own."""

from __future__ import annotations

import copy
from typing import Any

import msgspec
from openlineage.client import transport as client
from openlineage.client.serde import Serde
from openlineage.client.utils import import_from_string

from airflow_lineage_provider.delivery.client_events import typed_event
from airflow_lineage_provider.delivery.encoding import encode, message_key
from airflow_lineage_provider.delivery.queue import Message
from airflow_lineage_provider.delivery.transports.base import Context, Outcome, Transport, Unavailable, as_failure
from airflow_lineage_provider.model import Json

_FLUSH_SECONDS = 30.0
# When `emit` returns on these, the receiver has the event.
_SYNCHRONOUS = ("file", "gcplineage", "amazon_datazone_api")


class ClientTransport(Transport):
    """A user's transport may only buffer what it is given, so a batch counts once it has been flushed."""

    def __init__(self, config: Json, context: Context) -> None:
        self._config = config
        self._inner: Any = None
        self._open()

    def send(self, messages: list[Message]) -> list[Outcome]:
        self._open()
        outcomes = super().send(messages)
        if not self._flush():
            raise Unavailable(f"the transport did not finish within {_FLUSH_SECONDS:g} s")
        return outcomes

    def send_one(self, message: Message) -> None:
        self._inner.emit(typed_event(msgspec.json.decode(message.body)))

    def close(self) -> None:
        inner, self._inner = self._inner, None
        if hasattr(inner, "close"):  # the client's base class has it since 1.35
            inner.close(_FLUSH_SECONDS)

    def _open(self) -> None:
        self._inner = self._inner or client.get_default_factory().create(copy.deepcopy(self._config))

    def _flush(self) -> bool:
        inner = self._inner
        if hasattr(inner, "wait_for_completion"):
            return inner.wait_for_completion(_FLUSH_SECONDS) is not False
        has_own_close = getattr(type(inner), "close", None) is not getattr(client.Transport, "close", None)
        if inner.kind in _SYNCHRONOUS or not has_own_close:
            return True
        self._inner = None  # closing is its only flush, so the next batch gets a new one
        return inner.close(_FLUSH_SECONDS) is not False


class TransformTransport(Transport):
    """Runs the user's transformer, then one of our transports, so that its confirmation is the real one."""

    def __init__(self, config: Json, context: Context) -> None:
        transformer_class = import_from_string(config["transformer_class"])
        self._transformer = transformer_class(properties=config.get("transformer_properties") or {})
        self._inner = context.open(config["transport"])

    def send(self, messages: list[Message]) -> list[Outcome]:
        outcomes: list[Outcome] = []
        changed: list[Message] = []
        for message in messages:
            try:
                event = self._transformer.transform(typed_event(msgspec.json.decode(message.body)))
                if event is None:
                    outcomes.append(Outcome(message, None))
                else:
                    plain = Serde.to_dict(event)
                    changed.append(message._replace(body=encode(plain), key=message_key(plain)))
            except Exception as error:
                outcomes.append(Outcome(message, as_failure(error)))
                break
        originals = {message.id: message for message in messages}
        sent = self._inner.send(changed) if changed else []
        return [*(Outcome(originals[message.id], failure) for message, failure in sent), *outcomes]

    def check(self) -> str:
        return self._inner.check()

    def close(self) -> None:
        self._inner.close()

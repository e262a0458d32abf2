"""A composite transport with `continue_on_success: false`: the first member that takes an event is enough."""

from __future__ import annotations

from airflow_lineage_provider.delivery.queue import Message
from airflow_lineage_provider.delivery.targets import Target
from airflow_lineage_provider.delivery.transports.base import Context, Denied, Failed, Refused, Transport, as_failure
from airflow_lineage_provider.model import Json


class FailoverTransport(Transport):
    def __init__(self, config: Json, context: Context) -> None:
        self._choices: list[list[Target]] = config["choices"]
        self._context = context
        self._opened: dict[int, Transport] = {}

    def send_one(self, message: Message) -> None:
        failures: list[Failed] = []
        for choice in self._choices:
            failure = next(filter(None, (self._try(target, message) for target in choice)), None)
            if not failure:
                return
            failures.append(failure)
        # The event is given up only if no member might still take it.
        raise min(failures, key=lambda failure: isinstance(failure, Refused))

    def check(self) -> str:
        return "; ".join(self._member(target).check() for choice in self._choices for target in choice)

    def close(self) -> None:
        for transport in self._opened.values():
            transport.close()

    def _try(self, target: Target, message: Message) -> Failed | None:
        try:
            failure = self._member(target).send([message])[0].failure
        except Exception as error:
            failure = as_failure(error)
        if isinstance(failure, Denied) and id(target) in self._opened:
            self._opened.pop(id(target)).close()
        return failure

    def _member(self, target: Target) -> Transport:
        if id(target) not in self._opened:
            self._opened[id(target)] = self._context.open(target)
        return self._opened[id(target)]

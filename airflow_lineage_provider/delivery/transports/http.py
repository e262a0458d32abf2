"""Posts the request that the client's `http` transport would, and leaves retrying to the courier."""

from __future__ import annotations

import gzip
import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from email.utils import mktime_tz, parsedate_tz
from typing import Any
from urllib.parse import urljoin

import requests

from airflow_lineage_provider.delivery.client_config import as_text
from airflow_lineage_provider.delivery.queue import Message
from airflow_lineage_provider.delivery.targets import spelled_any_way
from airflow_lineage_provider.delivery.transports.base import (
    BATCH_SECONDS,
    Context,
    Denied,
    Failed,
    Outcome,
    Refused,
    Suspect,
    TooLarge,
    Transport,
    Unavailable,
    root_cause,
)
from airflow_lineage_provider.model import Json

_LANES = 8
_WORTH_LANES_SECONDS = 0.002
_REFUSALS = (400, 409, 422)
_MAX_ANSWER_BYTES = 65536


class _Session(requests.Session):
    def get_redirect_target(self, resp: requests.Response) -> str | None:
        """Any other redirect turns the POST into a GET, whose 200 from a login page would confirm nothing."""
        return super().get_redirect_target(resp) if resp.status_code in (307, 308) else None


class HttpTransport(Transport):
    def __init__(self, config: Json, context: Context) -> None:
        self._timeout = config["timeout"]
        self._gzip = bool(config.get("compression"))
        self._bearer = _bearer_source(config.get("auth") or {})
        self._custom_headers = {name: as_text(value) for name, value in (config.get("custom_headers") or {}).items()}
        self._session = _Session()
        headers = {"Content-Type": "application/json"} | ({"Content-Encoding": "gzip"} if self._gzip else {})
        # Proxies, .netrc and CA variables are read once here: for each request they cost more than sending it.
        self._template = self._session.prepare_request(requests.Request("POST", config["url"], headers=headers))
        tls = spelled_any_way(config, "sslContext") or {}
        certificate, key = spelled_any_way(tls, "clientCertPath"), spelled_any_way(tls, "clientKeyPath")
        verify = spelled_any_way(tls, "caCertPath") or config.get("verify", True)
        verify = {"true": True, "false": False}.get(as_text(verify).lower(), verify)
        self._options: Any = self._session.merge_environment_settings(
            config["url"], {}, True, verify, (certificate, key) if key else certificate
        )
        self._follows_redirects = not certificate  # the certificate is meant for this host alone
        self._pool = ThreadPoolExecutor(_LANES)
        self._usual_wait = 0.0

    def send(self, messages: list[Message]) -> list[Outcome]:
        """Different DAGs' events go side by side to a receiver that takes its time."""
        keys = {key: place % _LANES for place, key in enumerate(dict.fromkeys(each.key for each in messages))}
        if len(keys) == 1 or self._usual_wait < _WORTH_LANES_SECONDS:
            return super().send(messages)
        lanes = [[each for each in messages if keys[each.key] == lane] for lane in set(keys.values())]
        deadline = time.monotonic() + BATCH_SECONDS
        results = self._pool.map(lambda lane: self.send_in_order(lane, deadline), lanes)
        return [outcome for outcomes in results for outcome in outcomes]

    def send_one(self, message: Message) -> None:
        began, cpu = time.monotonic(), time.thread_time()
        self._post(message.body)
        wait = (time.monotonic() - began) - (time.thread_time() - cpu)
        self._usual_wait += (wait - self._usual_wait) / 10

    def check(self) -> str:
        try:
            self._post(b"")
        except Refused:
            return "it answers, and refuses an empty request as it should"
        except _ServerError as error:
            return f"it answers, though with an error for an empty request ({error})"
        return "it answers"

    def close(self) -> None:
        self._pool.shutdown(wait=False)
        self._session.close()

    def _post(self, body: bytes) -> None:
        request = self._template.copy()
        try:
            if bearer := self._bearer():
                request.headers["Authorization"] = bearer
        except Exception as error:
            raise Denied(f"no token could be fetched ({root_cause(error)})") from None
        request.headers.update(self._custom_headers)
        request.body = gzip.compress(body, 3) if self._gzip else body
        request.headers["Content-Length"] = str(len(request.body))
        try:
            with self._session.send(
                request, timeout=self._timeout, allow_redirects=self._follows_redirects, **self._options
            ) as response:
                answer = _read_answer(response)
        except requests.ReadTimeout:
            raise Suspect(f"no answer within {self._timeout:g} s") from None
        except (OSError, ValueError) as error:
            cause = root_cause(error)
            # Some servers hang up on a body that they find too large.
            kind = Suspect if isinstance(cause, ConnectionResetError | BrokenPipeError) else Unavailable
            raise kind(getattr(cause, "strerror", None) or str(cause)) from None
        if not 200 <= response.status_code < 300:
            raise _failure(response, answer)


class DatadogTransport(HttpTransport):
    def __init__(self, config: Json, context: Context) -> None:
        from openlineage.client.transport.datadog import SITE_MAPPING

        if config["site"] not in SITE_MAPPING:
            raise Unavailable(f"`site` must be a URL or one of {', '.join(SITE_MAPPING)}")
        super().__init__(config | {"url": urljoin(SITE_MAPPING[config["site"]], "api/v1/lineage")}, context)


class _ServerError(Suspect):
    pass


def _bearer_source(auth: Json) -> Callable[[], str | None]:
    if not auth:
        return lambda: None
    if auth["type"] == "api_key":
        return lambda: f"Bearer {as_text(spelled_any_way(auth, 'apiKey')).strip()}"
    from openlineage.client.transport.http import create_token_provider

    return create_token_provider(auth).get_bearer


def _read_answer(response: requests.Response) -> str:
    """Reading to the end keeps the connection. The status line has decided already, whatever follows it."""
    data = b""
    try:
        for chunk in response.iter_content(_MAX_ANSWER_BYTES):
            data += chunk
            if len(data) >= _MAX_ANSWER_BYTES:
                break
    except OSError:
        pass
    return " ".join(data[:2000].decode(errors="replace").split())


def _failure(response: requests.Response, answer: str) -> Failed:
    status = response.status_code
    reason = f"HTTP {status} {response.reason or ''}".strip()
    wait = _retry_after(response.headers.get("Retry-After", "").strip())
    if status in (401, 403, 407):
        return Denied(f"{reason}. Check the transport's `auth`", wait)
    if status == 413:
        return TooLarge(reason)
    if status in _REFUSALS:
        return Refused(f"{reason}: {answer}" if answer else reason)
    if status == 500:
        return _ServerError(reason, wait)
    if status in (404, 405) or status < 400:
        reason += ". Check the transport's `url` and `endpoint`"
    return Unavailable(reason, wait)


def _retry_after(text: str) -> float:
    try:
        seconds = mktime_tz(date) - time.time() if (date := parsedate_tz(text)) else float(text)
    except (ValueError, OverflowError):
        return 0
    return max(0, seconds) if math.isfinite(seconds) else 0

"""Requests, retried through passing faults."""

import asyncio
import itertools
import json
import math
import os
import re
import ssl
import time
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self
from urllib.parse import quote

import httpx

from ._errors import CommonsError, is_passing, message_of, refusal, unreachable
from ._timing import backoff

PATIENCE = 60
# An answer that takes longer than this, beyond any `wait`, is taken to be lost.
RESPONSE_TIMEOUT = 30
FILE_TIMEOUT = 300


def segment(name: str, value: object) -> str:
    # A URL resolves dots, even encoded ones, and the request would then go to another route.
    if value in (None, "", ".", ".."):
        raise CommonsError("invalid_request", f"{name}: must be an id.")
    return quote(str(value), safe="")


def json_of(value: object) -> bytes:
    # Half a surrogate pair becomes a JSON escape, so that the service can name the field that holds it.
    return json.dumps(value, ensure_ascii=False, allow_nan=False).encode(errors="backslashreplace")


@dataclass(frozen=True, repr=False)
class Http:
    """A pool of connections, and the options of the requests that go through it."""

    url: str
    headers: Mapping[str, str]
    pool: httpx.AsyncClient
    tls: ssl.SSLContext | None
    patience: float
    idempotency_key: str | None = None

    @classmethod
    def open(cls, url: str | None, token: str | None, *, patience: float, onlooker: bool) -> Self:
        url = (os.environ.get("COMMONS_URL", "") if url is None else url).strip()
        token = (os.environ.get("COMMONS_TOKEN", "") if token is None else token).strip()
        try:
            address = httpx.URL(url)
        except httpx.InvalidURL:
            address = httpx.URL()
        if address.scheme not in ("http", "https") or not address.host:
            raise ValueError(
                "Give the address of the Commons, starting with http:// or https://, as `url` or COMMONS_URL."
            )
        if not re.fullmatch("[!-~]+", token):
            raise ValueError("Give a token, as `token` or COMMONS_TOKEN. `commons agent add NAME` prints one.")
        headers = {"authorization": f"Bearer {token}"} | ({"commons-presence": "none"} if onlooker else {})
        tls = ssl.create_default_context() if address.scheme == "https" else None
        pool = httpx.AsyncClient(
            # Loading certificates is slow, and an http:// address needs none.
            verify=tls or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
            # A proxy that is set for the internet must not be sent the token of a Commons on this machine.
            trust_env=False,
            timeout=None,
            # Each item in hand has a request waiting, and a renewal must never queue behind those.
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=20),
        )
        return cls(str(address).rstrip("/"), headers, pool, tls, patience)

    async def call(self, method: str, template: str, given: Mapping[str, Any], *, gives_bytes: bool) -> object:
        """Calls a route. `given` holds the path's parameters, and the query of a GET or else the body."""
        # A field that is named like a keyword, such as `from`, is given with an underscore after it.
        fields = {name.removesuffix("_"): value for name, value in given.items()}
        path = re.sub(r"\{(\w+)\}", lambda name: segment(name[1], fields.pop(name[1], None)), template)
        limit = FILE_TIMEOUT if gives_bytes else RESPONSE_TIMEOUT + float(fields.get("wait") or 0)
        if method == "GET":
            answer = await self.exchange(method, path, limit, query=fields)
        else:
            answer = await self.exchange(method, path, limit, body=("application/json", json_of(fields)))
        return answer if gives_bytes else self.parse(answer)

    def parse(self, answer: bytes) -> object:
        try:
            return json.loads(answer)
        except ValueError:
            raise refusal(self.url, 200, b"") from None

    async def exchange(
        self,
        method: str,
        path: str,
        limit: float,
        *,
        query: Mapping[str, Any] | None = None,
        body: tuple[str, bytes] | None = None,
    ) -> bytes:
        """Sends a request until it is answered, or patience runs out. Each try may take `limit` seconds."""
        headers = dict(self.headers)
        if method != "GET":
            # A key may be any text, and a header may not.
            headers["idempotency-key"] = quote(self.idempotency_key or str(uuid.uuid4()), safe=":/")
        content = None
        if body:
            headers["content-type"], content = body
        params = {name: value for name, value in (query or {}).items() if value is not None}
        request = httpx.Request(method, self.url + path, params=params, headers=headers, content=content)
        deadline = math.inf
        failures = itertools.count(1)
        while True:
            try:
                return await self._send(request, limit)
            except CommonsError as error:
                deadline = min(deadline, time.monotonic() + self.patience)
                pause = backoff(error, next(failures))
                if not is_passing(error) or time.monotonic() + pause >= deadline:
                    raise
            await asyncio.sleep(pause)

    async def _send(self, request: httpx.Request, limit: float) -> bytes:
        # httpx can miss a cancellation that comes just as it connects. In a task of its own, it cannot hold up ours.
        sending = asyncio.create_task(self.pool.send(request))
        try:
            await asyncio.wait([sending], timeout=limit)
            if not sending.done():
                raise unreachable(self.url, f"it was silent for {limit:g} s")
            response = sending.result()
        except (httpx.RequestError, OSError) as error:
            raise unreachable(self.url, message_of(error)) from error
        finally:
            sending.cancel()
            sending.add_done_callback(lambda task: task.cancelled() or task.exception())
        if not response.is_success:
            raise refusal(self.url, response.status_code, response.content)
        return response.content

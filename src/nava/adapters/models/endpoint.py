"""A model's server. Every adapter's bytes pass here, so all fail, time out and are cut alike."""

import os
import ssl
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from functools import cache
from typing import Any

import httpx2
from pydantic_core import from_json, to_json

from nava import __version__
from nava.adapters.line import Line, proxy_for
from nava.adapters.models.keys import Key
from nava.adapters.models.refusals import may_pass, message_in, overflows, retry_after_s
from nava.domain.errors import ModelError, UsageError
from nava.domain.interrupt import Interrupt

CONNECT_S = 10
LOOK_UP_S = 2
SILENCE_S = 600
MAX_BODY_BYTES = 16 * 1024 * 1024  # For a whole reply, or one event of a stream.
MAX_STREAM_BYTES = 256 * 1024 * 1024
SHOWN_CHARS = 400


def address(base_url: str, path: str, *, drop: tuple[str, ...] = ()) -> httpx2.URL:
    """People paste more of an address than its base, so the endings in `drop` are taken off."""
    try:
        base = httpx2.URL(base_url)
        above = base.path.rstrip("/")
        for ending in drop:
            above = above.removesuffix(ending)
        return base.copy_with(path=above + path)
    except (httpx2.InvalidURL, ValueError) as error:
        raise UsageError(f"Cannot use the address {base_url}: {error}") from error


class Endpoint:
    def __init__(
        self, url: httpx2.URL, key: Key, interrupt: Interrupt, if_absent: str = ""
    ) -> None:
        """`if_absent` is the advice that goes with a 404."""
        try:
            # No client: cookies and redirects are not wanted. Plain http needs no certificates.
            proxy = proxy_for(url)
            plain = url.scheme == "http" and not proxy
            self._transport = httpx2.HTTPTransport(verify=False if plain else _trust(), proxy=proxy)
        except (httpx2.InvalidURL, ValueError, ImportError) as error:
            raise UsageError(f"Cannot use the address {url}: {error}") from error
        self.url, self.where = url, str(url.copy_with(query=None))
        self.line = Line(interrupt)
        self._key, self._if_absent = key, if_absent
        headers = {"content-type": "application/json", "user-agent": f"nava/{__version__}"}
        if key.value:
            headers["authorization"] = f"Bearer {key.value}"
        self._headers = httpx2.Headers(headers)
        self._deadline = 0.0
        self._reached = self._hangs_up = False

    def close(self) -> None:
        self._transport.close()

    @contextmanager
    def attempt(self, timeout_s: float) -> Iterator[None]:
        """Send and read inside this. Whatever goes wrong leaves it as a ModelError."""
        self._deadline = time.monotonic() + timeout_s
        try:
            with self.line.cuttable():
                yield
        except httpx2.SSEError as error:
            raise self.unusable(error) from error
        except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
            raise ModelError(
                f"Cannot reach {self.where}: {error}. Check the address (--base-url), and that "
                "the server is running.",
                retryable=self._reached,
            ) from error
        except httpx2.HTTPError as error:
            cause = self._shown(str(error)) or type(error).__name__
            raise ModelError(f"Lost {self.where} mid-request: {cause}.", retryable=True) from error
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            raise self.unusable(error) from error

    def send(
        self,
        body: bytes | None,
        url: httpx2.URL | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> httpx2.Response:
        """A POST, or with no body a GET. Only a success is returned, and it must be closed."""
        left_s = max(self._deadline - time.monotonic(), 0.001)
        silence_s = min(left_s, SILENCE_S)
        timeouts = {"connect": min(left_s, CONNECT_S), "read": silence_s, "write": silence_s}
        request = httpx2.Request(
            "GET" if body is None else "POST",
            url or self.url,
            headers=headers or self._headers,
            content=body,
            extensions={"timeout": timeouts},
        )
        if self._hangs_up:
            self._transport.close()
        response = self.line.send(self._transport, request, silence_s + CONNECT_S)
        # It promises to keep the connection, and closes it just as a quick next request is sent.
        self._hangs_up = response.headers.get("server") == "llama.cpp"
        response.request = request
        response.stream = _Bounded(response.stream, self._deadline)
        self._reached = True
        if response.is_success:
            return response
        with closing(response):
            raise self._refusal(response)

    def reported(self, error: Any, status: int | None = None) -> ModelError:
        """For an error that came inside a reply."""
        return ModelError(
            f"{self.where} reported an error: {self._shown(message_in(error))}.",
            retryable=may_pass(status, str(error)),
            overflow=overflows(status, str(error)),
        )

    def unusable(self, cause: object) -> ModelError:
        return ModelError(f"The reply from {self.where} cannot be used: {self._shown(str(cause))}.")

    def ended_early(self) -> ModelError:
        return ModelError(f"The stream from {self.where} ended early.", retryable=True)

    def broke_off(self, reason: object, *, retryable: bool) -> ModelError:
        message = f"{self.where} broke off its reply: {self._shown(str(reason))}."
        return ModelError(message, retryable=retryable)

    def _refusal(self, response: httpx2.Response) -> ModelError:
        status, body = response.status_code, whole_body(response).decode(errors="replace")
        try:
            said = message_in(from_json(body))
        except ValueError:
            said = body
        said, advice = self._shown(said) or response.reason_phrase, ""
        if status in (401, 403) or "API_KEY_INVALID" in body:
            unset = "" if self._key.value else "; it is not set"
            advice = f" Check the key in {self._key.name}{unset}."
        elif status == 404:
            advice = f" {self._if_absent}"
        elif response.is_redirect:
            advice = f" It points to {self._shown(response.headers.get('location', ''))}."
        return ModelError(
            f"{self.where} answered {status}: {said}.{advice}",
            retryable=may_pass(status, body),
            retry_after_s=retry_after_s(response.headers, body),
            overflow=overflows(status, body),
        )

    def _shown(self, text: str) -> str:
        """Servers quote the key that they refuse, and errors are recorded."""
        text = text.replace(self._key.value, "[key]") if self._key.value else text
        return " ".join(text.split())[:SHOWN_CHARS].rstrip(".")


def _trust() -> ssl.SSLContext:
    return _context(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))


@cache
def _context(*_named_certificates: str | None) -> ssl.SSLContext:
    """Loading certificates takes 35 ms, and each agent opens a model."""
    return httpx2.create_ssl_context()


class _Bounded(httpx2.SyncByteStream):
    """Ends a response at a deadline. A read time-out alone would let a trickle go on for ever."""

    def __init__(self, stream: Any, deadline: float) -> None:
        self._stream = stream
        self._deadline = deadline

    def __iter__(self) -> Iterator[bytes]:
        size = 0
        for chunk in self._stream:
            if time.monotonic() > self._deadline:
                raise httpx2.ReadTimeout("the run's time is up")
            if (size := size + len(chunk)) > MAX_STREAM_BYTES:
                raise ValueError(f"it is larger than the limit of {MAX_STREAM_BYTES} bytes")
            yield chunk

    def close(self) -> None:
        self._stream.close()


def whole_body(response: httpx2.Response) -> bytes:
    body = bytearray()
    for chunk in response.iter_bytes():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise ValueError(f"it is larger than the limit of {MAX_BODY_BYTES} bytes")
    return bytes(body)


def whole_lines(response: httpx2.Response) -> Iterator[bytes]:
    """Several at a time. The library's own also splits at separators that JSON text may hold."""
    rest = b""
    for chunk in response.iter_bytes():
        lines, end, rest = (rest + chunk).rpartition(b"\n")
        if len(rest) > MAX_BODY_BYTES:
            raise ValueError(f"a line is longer than the limit of {MAX_BODY_BYTES} bytes")
        yield lines + end
    yield rest


@contextmanager
def looked_up(url: httpx2.URL, key: Key, about: object = None) -> Iterator[Any]:
    """What a server says of its models. A failure, or a surprise in reading it, is a ModelError."""
    with (
        closing(Endpoint(url, key, Interrupt())) as endpoint,
        endpoint.attempt(LOOK_UP_S),
        closing(endpoint.send(None if about is None else to_json(about))) as response,
    ):
        yield from_json(whole_body(response))

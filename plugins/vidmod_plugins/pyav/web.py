"""Fetching over HTTP and HTTPS, with every server's certificate verified.

FFmpeg's own client is not used, since it passes neither the trusted certificates nor the demand
to verify them on to the segments of a playlist.
"""

import io
import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import httpx2

from vidmod_core import MediaError

_MOST_FETCHED_BYTES = 1 << 28
_PARTIAL_CONTENT = 206


class Web:
    """The requests for one live source. If it began with https, none of them may be plain http."""

    def __init__(self, first_url: str, idle_seconds: float) -> None:
        self.schemes = ("https",) if first_url.startswith("https:") else ("http", "https")
        self.idle_seconds = idle_seconds
        self.client = httpx2.Client(
            verify=ssl.create_default_context(),
            timeout=idle_seconds,
            follow_redirects=True,
            headers={"User-Agent": "vidmod", "Accept-Encoding": "identity"},
            event_hooks={"request": [self._check_scheme]},
        )

    def close(self) -> None:
        self.client.close()

    def open(self, url: str, start: int = 0, count: int | None = None) -> httpx2.Response:
        """A response whose body is still to be read. The caller closes it."""
        last = "" if count is None else start + count - 1
        headers = {"Range": f"bytes={start}-{last}"} if start or count else {}
        with self.explaining():
            request = self.client.build_request("GET", url, headers=headers)
            response = self.client.send(request, stream=True)
        if not response.is_success:
            response.close()
            raise MediaError(f"the server answered with status {response.status_code}")
        return response

    def fetch(self, url: str, start: int = 0, count: int | None = None) -> tuple[bytes, str]:
        """The bytes, and the URL that they came from after any redirect."""
        with closing(self.open(url, start, count)) as response:
            data = self.gather(response.iter_bytes())
        if count is not None and response.status_code != _PARTIAL_CONTENT:
            data = data[start : start + count]
        return data, str(response.url)

    def gather(self, blocks: Iterator[bytes]) -> bytes:
        data = bytearray()
        with self.explaining():
            for block in blocks:
                data += block
                if len(data) > _MOST_FETCHED_BYTES:
                    raise MediaError(f"the server sent more than {_MOST_FETCHED_BYTES >> 20} MiB")
        return bytes(data)

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Give the cause of a failure without the URL, which may hold a key."""
        try:
            yield
        except httpx2.TimeoutException:
            raise MediaError(f"nothing came for {self.idle_seconds:g} s") from None
        except (httpx2.HTTPError, httpx2.InvalidURL, ValueError) as error:
            raise MediaError(_cause(error)) from None

    def _check_scheme(self, request: httpx2.Request) -> None:
        if request.url.scheme not in self.schemes:
            raise MediaError(f"it leads to a URL that is not {' or '.join(self.schemes)}")


def _cause(error: BaseException) -> str:
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, ssl.SSLCertVerificationError):
            return (
                f"the server's certificate was refused ({cause.verify_message.rstrip('.')}); "
                "SSL_CERT_FILE or SSL_CERT_DIR can name the authority that signed it"
            )
        if isinstance(cause, OSError) and cause.strerror:
            return cause.strerror
        cause = cause.__cause__ or cause.__context__
    if isinstance(error, httpx2.TooManyRedirects):
        return "the server redirects without end"
    is_broken = isinstance(error, httpx2.TransportError)
    return "the connection broke" if is_broken else "the URL or the answer is malformed"


class BlockFile(io.RawIOBase):
    """A file made of blocks. A failure ends it and is kept, since FFmpeg could not pass it on."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self.blocks, self.rest = blocks, memoryview(b"")
        self.position = 0
        self.failure: MediaError | None = None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            self.rest = self.rest or memoryview(next(filter(None, self.blocks), b""))
        except MediaError as error:
            self.failure = self.failure or error
        count = min(len(buffer), len(self.rest))
        buffer[:count], self.rest = self.rest[:count], self.rest[count:]
        self.position += count
        return count


class WebFile(BlockFile):
    """The body of a URL. It can seek if the server gives ranges, as an MP4's index may need."""

    def __init__(self, web: Web, url: str) -> None:
        self.web, self.response = web, web.open(url)
        super().__init__(self._body())
        headers = self.response.headers
        self.url = str(self.response.url)
        length = headers.get("Content-Length", "")
        self.size = int(length) if length.isdecimal() else None
        self.has_ranges = headers.get("Accept-Ranges") == "bytes" and bool(self.size)
        self.has_ranges &= "Content-Encoding" not in headers
        # Without either, a connection that broke looks like one that was closed at the end.
        self.has_marked_end = self.size is not None or "Transfer-Encoding" in headers
        self.wanted: int | None = None  # where the next read starts, after a seek

    def peek(self, count: int) -> bytes:
        """The first bytes, which will be read again."""
        head = b""
        while len(head) < count and (block := next(self.blocks, b"")):
            head += block
        self.rest = memoryview(head)
        return head[:count]

    def seekable(self) -> bool:
        return self.has_ranges

    def tell(self) -> int:
        return self.position if self.wanted is None else self.wanted

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self.wanted = max(0, offset + (0, self.tell(), self.size or 0)[whence])
        return self.wanted

    def readinto(self, buffer: Any) -> int:
        if self.wanted is not None and self.wanted != self.position:
            self.position, self.rest = self.wanted, memoryview(b"")
            self.blocks = self._body_from(self.position)
        self.wanted = None
        return super().readinto(buffer)

    def close(self) -> None:
        if hasattr(self, "response"):
            self.response.close()
        super().close()

    def _body(self) -> Iterator[bytes]:
        with self.web.explaining():
            yield from self.response.iter_bytes()

    def _body_from(self, start: int) -> Iterator[bytes]:
        self.response.close()
        if start < (self.size or 0):
            self.response = self.web.open(self.url, start)
            if start and self.response.status_code != _PARTIAL_CONTENT:
                raise MediaError("the server did not send the range that was asked for")
            yield from self._body()

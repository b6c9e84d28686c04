"""Decompresses a request's body as it arrives, and never to more than the limit on a body."""

import sys
import zlib
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from ...errors import InferenceError
from .bodies import MAX_BODY_BYTES, too_large

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_FRAMES = 1000
"""Both formats allow one compressed stream after another. Millions of empty ones would take minutes."""
# A window of 8 MiB is enough for every compression level up to 19.
_ZSTD_WINDOW: Mapping[int, int] = {zstd.DecompressionParameter.window_log_max: 23}
_CODINGS: Mapping[str, Callable[[], Any]] = {
    "gzip": partial(zlib.decompressobj, wbits=16 + zlib.MAX_WBITS),
    "zstd": partial(zstd.ZstdDecompressor, options=_ZSTD_WINDOW),
}


class Decompressor:
    def __init__(self, coding: str) -> None:
        if coding not in _CODINGS:
            known = ", ".join(_CODINGS)
            message = f"the Content-Encoding {coding[:200]!r} is not one of {known}"
            raise InferenceError(
                "invalid_request_error", message, status=415, headers={"Accept-Encoding": known}
            )
        self._coding = coding
        self._frame = _CODINGS[coding]()
        self._frames = 1
        self._bytes_in = self._bytes_out = 0

    def feed(self, data: bytes, is_last: bool) -> bytes:
        """Return what the next piece of the body decompresses to."""
        self._bytes_in += len(data)
        pieces = []
        while data:
            if self._frame.eof:
                self._start_frame()
            try:
                pieces.append(self._frame.decompress(data, MAX_BODY_BYTES + 1 - self._bytes_out))
            except (zlib.error, zstd.ZstdError) as error:
                raise self._invalid(error) from error
            self._bytes_out += len(pieces[-1])
            if max(self._bytes_in, self._bytes_out) > MAX_BODY_BYTES:
                raise too_large()
            data = self._frame.unused_data
        if is_last and self._bytes_in and not self._frame.eof:
            raise self._invalid("it ends too early")
        return b"".join(pieces)

    def _start_frame(self) -> None:
        self._frames += 1
        if self._frames > MAX_FRAMES:
            raise self._invalid(f"it has more than {MAX_FRAMES:,} frames")
        self._frame = _CODINGS[self._coding]()

    def _invalid(self, cause: object) -> InferenceError:
        return InferenceError("invalid_request_error", f"the body cannot be read as {self._coding}: {cause}")

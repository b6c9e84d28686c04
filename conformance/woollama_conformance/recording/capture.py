"""Sends a request to a real provider, and removes every secret from the recording.

The URL and the request's headers are never written. Of the reply's headers, only `content-type`,
`retry-after`, `retry-after-ms` and `x-should-retry` are. The following secrets become `*` wherever the
provider echoes them, across chunks and in JSON or URL escapes too:

- any eight characters in a row of the key, of the URL's password or of a value in its query, and a shorter
  key or password where it stands as a word;
- the value of a cookie that the reply sets, if it has eight characters or more.

If the model spells one of these out over several deltas, the reply is not recorded.
"""

import base64
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

import httpx

from . import Dialect, Recording, as_text, replaced
from .answer import read

KEPT_HEADERS = ("content-type", "retry-after", "retry-after-ms", "x-should-retry")
LARGEST_REPLY = 8 << 20
TELLING = 8
"""This many consecutive characters of a secret count as a leak.

A shorter cookie or query value is not treated as a secret.
"""


class CannotRecord(Exception):
    pass


def endpoint(url: httpx.URL) -> tuple[httpx.URL, Dialect]:
    """Return the URL to post to, and its dialect.

    `url` is a provider's base URL, or the URL of a chat endpoint.
    """
    path = url.path.rstrip("/")
    if path.endswith("/api/chat"):
        return url.copy_with(path=path), "ollama"
    return url.copy_with(path=path.removesuffix("/chat/completions") + "/chat/completions"), "openai"


def capture(url: httpx.URL, request: Mapping[str, Any], key: str = "", seconds: float = 300) -> Recording:
    url, dialect = endpoint(url)
    headers = {"accept-encoding": "identity"} | ({"authorization": f"Bearer {key}"} if key else {})
    try:
        with httpx.stream("POST", url, json=request, headers=headers, timeout=seconds) as response:
            chunks, broken = _received(response)
    except httpx.HTTPError as error:
        raise CannotRecord(f"{url.netloc.decode()} did not answer ({type(error).__name__})") from None
    if response.is_redirect:
        raise CannotRecord(f"{url.netloc.decode()} redirects ({response.status_code}); give the final URL")

    masks = {_however_spelled(secret): b"*" for secret in _secrets(url, key, response.headers)}

    def masked(text: str) -> str:
        return replaced([text.encode()], masks)[0].decode()

    chunks = replaced(chunks, masks)
    try:
        meaning = str(read(b"".join(chunks), failed=not response.is_success))
        if masked(meaning) != meaning:
            raise CannotRecord("the model spells out a secret over several deltas")
        kept = {name: masked(response.headers[name]) for name in KEPT_HEADERS if name in response.headers}
        return Recording(
            version=1,
            dialect=dialect,
            request=json.loads(masked(json.dumps(request))),
            status=response.status_code,
            headers={name: re.sub(r"[^ -~]", "?", value) for name, value in kept.items()},
            chunks=as_text(chunks),
            broken=broken,
        )
    except ValueError as error:
        raise CannotRecord(str(error)) from None


def _received(response: httpx.Response) -> tuple[list[bytes], bool]:
    """Read a reply. Return its chunks, and whether the connection broke after them."""
    chunks, size = [], 0
    try:
        for chunk in response.iter_bytes():
            chunks.append(chunk)
            if (size := size + len(chunk)) > LARGEST_REPLY:
                raise CannotRecord(f"the reply passed {LARGEST_REPLY >> 20} MiB")
    except (httpx.RemoteProtocolError, httpx.ReadError):
        return chunks, True
    return chunks, False


def _secrets(url: httpx.URL, key: str, headers: httpx.Headers) -> Iterator[str]:
    basic = base64.b64encode(f"{url.username}:{url.password}".encode()).decode() if url.userinfo else ""
    query = [value for _, value in url.params.multi_items() if len(value) >= TELLING]
    # Providers echo the first and last characters of a key, so each part of one is a secret too.
    for secret in filter(None, [key, url.password or url.username, basic, *query]):
        yield from (secret[at : at + TELLING] for at in range(max(1, len(secret) - TELLING + 1)))
    cookies = (
        line.partition(";")[0].partition("=")[2].strip('" ') for line in headers.get_list("set-cookie")
    )
    yield from (cookie for cookie in cookies if len(cookie) >= TELLING)


def _however_spelled(secret: str) -> bytes:
    """Return a pattern that matches the secret as plain text, escaped in JSON, or escaped in a URL."""

    def spellings(character: str) -> str:
        in_url = "".join(f"%{byte:02x}" for byte in character.encode())
        in_json = r"\/" if character == "/" else json.dumps(character)[1:-1]
        return rf"(?:{re.escape(in_json)}|(?i:{in_url}|\\u{ord(character):04x})|{re.escape(character)})"

    pattern = "".join(map(spellings, secret))
    # A dummy key such as "x" must not be masked where it is only a part of a word.
    return (pattern if len(secret) >= TELLING else rf"(?<![\w-]){pattern}(?![\w-])").encode()

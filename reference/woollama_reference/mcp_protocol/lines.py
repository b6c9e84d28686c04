"""The framing of MCP on stdio, which has one message on each line."""

from .messages import EDGE


class Lines:
    """Cuts bytes into lines. Of a line that is over the limit, only the start and the very end are kept."""

    def __init__(self, longest: int) -> None:
        self._longest = longest
        self._held = bytearray()

    def feed(self, data: bytes) -> list[bytes]:
        *lines, rest = data.split(b"\n")
        if lines and self._held:
            lines[0] = bytes(self._held) + lines[0]
            self._held.clear()
        self._held += rest
        del self._held[self._longest + 1 : -EDGE]
        return lines

    @property
    def is_over_the_limit(self) -> bool:
        """Tell whether the unfinished line is already too long."""
        return len(self._held) > self._longest

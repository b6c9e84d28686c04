"""Reduces a reply to what the contract fixes, as text that a golden can hold."""

import json


class Transcript:
    def __init__(self) -> None:
        self._lines: list[tuple[str, object]] = []
        self._ids: dict[object, str] = {}

    def id(self, value: object) -> str:
        """Return a placeholder for an id. Equal ids get equal placeholders, whatever their format."""
        return self._ids.setdefault(str(value), f"<id {len(self._ids) + 1}>")

    def add(self, label: str, value: object = None) -> None:
        self._lines.append((label, value))

    def extend(self, label: str, text: str) -> None:
        """Add text to the last line if it has this label.

        A router may cut deltas anywhere, so consecutive ones are joined.
        """
        if self._lines and self._lines[-1][0] == label:
            text = f"{self._lines.pop()[1]}{text}"
        self.add(label, text)

    def __str__(self) -> str:
        return "".join(
            f"{label}\n"
            if value is None
            else f"{label} {json.dumps(value, ensure_ascii=False, sort_keys=True)}\n"
            for label, value in self._lines
        )

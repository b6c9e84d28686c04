"""OpenAI's way to give a list in pages."""

import re
from collections.abc import Mapping, Sequence

from starlette.responses import Response

from ...errors import invalid
from ...values import Json
from ..http.replies import json_reply


def page(rows: Sequence[Json], query: Mapping[str, str]) -> Response:
    """Reply with the rows that `order`, `after` and `limit` ask for. Without them it is all, oldest first."""
    order, after, limit = (query.get(name) for name in ("order", "after", "limit"))
    if order not in (None, "asc", "desc"):
        raise invalid("order", "must be asc or desc")
    if limit is not None and not re.fullmatch("[1-9][0-9]{0,8}", limit):
        raise invalid("limit", "must be a positive integer")
    rows = rows[::-1] if order == "desc" else rows
    if after:
        if after not in (ids := [row["id"] for row in rows]):
            raise invalid("after", "is not the id of anything in this list")
        rows = rows[ids.index(after) + 1 :]
    data = rows[: int(limit)] if limit else rows
    ends = {"first_id": data[0]["id"] if data else None, "last_id": data[-1]["id"] if data else None}
    return json_reply({"object": "list", "data": data, **ends, "has_more": len(data) < len(rows)})

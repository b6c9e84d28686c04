"""Past responses, kept so that a client can fetch one, continue from it, or refer to its items.

A record holds only its own input and output, and names the response before it. A history is therefore a
chain of records, and two responses that name the same one are branches that share it.
"""

from collections import OrderedDict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct, json

from ..dialects.responses.items import kind_of
from ..errors import InferenceError, checked
from ..values import Json
from .database import Database, Statement

MEMORY_BYTES = 64 << 20
MAX_REFERRED_BYTES = 64 << 20
"""The most that one request may refer to. It is the same as the limit on a request's body."""
_BYTES_PER_ID = 300
"""About what Python spends on one entry of an index. It counts toward the limit."""
# One query for the whole chain, because each trip to the database's thread costs as much as a small request.
_STORED_CHAIN = """
WITH RECURSIVE chain (record) AS (
    SELECT record FROM responses WHERE id = ?
    UNION ALL
    SELECT responses.record FROM chain, responses
    WHERE responses.id = json_extract(CAST(chain.record AS TEXT), '$.previous'))
SELECT record FROM chain
"""


class Record(Struct):
    id: str
    input: list[Json]
    response: Json
    """The response object, as the client received it."""
    previous: str | None = None
    conversation: str | None = None
    """The conversation that the turn was added to. If there is one, it holds the history."""

    @property
    def output(self) -> list[Json]:
        return list(self.response["output"])

    @property
    def output_ids(self) -> list[str]:
        return [item["id"] for item in self.output if isinstance(item.get("id"), str)]

    def statements(self) -> Iterator[Statement]:
        """Give the statements that put this record in the database, unless it is there already."""
        yield (
            "INSERT OR IGNORE INTO responses VALUES (?, ?, ?)",
            self.id,
            self.conversation,
            json.encode(self),
        )
        for id in self.output_ids:
            yield "INSERT OR REPLACE INTO outputs VALUES (?, ?)", id, self.id


class _Entry(NamedTuple):
    encoded: bytes
    output_ids: list[str]
    conversation: str | None

    @property
    def size(self) -> int:
        return len(self.encoded) + _BYTES_PER_ID * (1 + len(self.output_ids))


class Responses:
    """Holds records in two places: recent ones in bounded memory, and stored ones in the database."""

    def __init__(self, database: Database, memory_bytes: int = MEMORY_BYTES) -> None:
        self._database = database
        self._free_bytes = memory_bytes
        self._memory: OrderedDict[str, _Entry] = OrderedDict()
        """The record that has gone unused for longest comes first."""
        self._owners: dict[str, str] = {}
        """The id of the response in memory that made each output item."""

    def remember(self, record: Record) -> None:
        """Keep a record in memory, and drop the least recently used ones to make room for it."""
        entry = _Entry(json.encode(record), record.output_ids, record.conversation)
        while self._memory and entry.size > self._free_bytes:
            self._forget(next(iter(self._memory)))
        self._memory[record.id] = entry
        self._owners.update(dict.fromkeys(entry.output_ids, record.id))
        self._free_bytes -= entry.size

    async def store(self, chain: Sequence[Record]) -> None:
        """Write the last record to the disk, with those before it that were only in memory."""
        new = []
        for record in reversed(chain):
            if await self._database.read("SELECT 1 FROM responses WHERE id = ?", record.id):
                break
            new.append(record)
        await self._database.write([statement for record in new for statement in record.statements()])
        for record in new:
            self._forget(record.id)

    async def find(self, id: str) -> Record | None:
        if entry := self._memory.get(id):
            self._memory.move_to_end(id)
            return json.decode(entry.encoded, type=Record)
        rows = await self._database.read("SELECT record FROM responses WHERE id = ?", id)
        return json.decode(rows[0][0], type=Record) if rows else None

    async def get(self, id: str, param: str = "response_id") -> Record:
        if not (record := await self.find(id)):
            raise not_kept(f"the response {id[:200]!r}", param)
        return record

    async def chain(self, last: Record) -> list[Record]:
        """Give the records that lead to this one, oldest first. Raise if one is missing."""
        records = [last]
        while previous := records[-1].previous:
            if not (earlier := await self._going_back_from(previous)):
                raise not_kept(f"{previous}, which came before {last.id},", "previous_response_id")
            records += earlier
        return records[::-1]

    async def _going_back_from(self, id: str) -> list[Record]:
        """Give a record that is in memory, or a stored one and all the stored ones before it."""
        if id in self._memory and (record := await self.find(id)):
            return [record]
        return [json.decode(row[0], type=Record) for row in await self._database.read(_STORED_CHAIN, id)]

    async def resolved(self, items: Sequence[Json], param: str = "input") -> list[Json]:
        """Replace each reference among a request's items by the item that it names."""
        found: dict[str, bytes] = {}
        resolved, size = [], 0
        for at, item in enumerate(items):
            if kind_of(item) == "item_reference":
                if (id := checked(item.get("id"), str, f"{param}[{at}].id")) not in found:
                    found[id] = json.encode(await self.item(id, f"{param}[{at}]"))
                if (size := size + len(found[id])) > MAX_REFERRED_BYTES:
                    problem = f"`{param}` refers to more than {MAX_REFERRED_BYTES >> 20} MiB of items"
                    raise InferenceError("request_too_large", problem, param=param)
                item = json.decode(found[id])
            resolved.append(item)
        return resolved

    async def item(self, id: str, param: str) -> Json:
        """Find an item of a response's output, or of a conversation in the database."""
        owner = self._owners.get(id)
        if not owner and (rows := await self._database.read("SELECT response FROM outputs WHERE id = ?", id)):
            owner = rows[0][0]
        if owner and (record := await self.find(owner)):
            return next(item for item in record.output if item.get("id") == id)
        if rows := await self._database.read("SELECT item FROM items WHERE id = ? LIMIT 1", id):
            return dict(json.decode(rows[0][0]))
        raise not_kept(f"the item {id[:200]!r}", param)

    async def delete(self, id: str) -> None:
        if not self._forget(id):
            await self._database.erase([("DELETE FROM responses WHERE id = ?", id)])

    def forget_conversation(self, conversation: str) -> None:
        for id in [id for id, entry in self._memory.items() if entry.conversation == conversation]:
            self._forget(id)

    def _forget(self, id: str) -> bool:
        if entry := self._memory.pop(id, None):
            self._free_bytes += entry.size
            for item_id in entry.output_ids:
                if self._owners.get(item_id) == id:
                    del self._owners[item_id]
        return bool(entry)


def not_kept(what: str, param: str) -> InferenceError:
    message = (
        f"{what} is not known here. It may have been deleted. Without `store: true`, a response is kept "
        "only while it is recent and the router runs, and with `store: false` it is not kept at all"
    )
    code = "previous_response_not_found" if param == "previous_response_id" else None
    return InferenceError("not_found", message, param=param, details={"code": code})


def referred_to(resolved: Sequence[Json], given: Sequence[Json]) -> list[Json]:
    """Return the items that `resolved` loaded in place of the references among the given ones."""
    return [item for item, sent in zip(resolved, given, strict=True) if item is not sent]

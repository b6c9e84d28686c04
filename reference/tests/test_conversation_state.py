"""What a black box cannot arrange: a disk and a store that fail at a chosen write."""

import asyncio
import errno
import json
import os
import sqlite3
import tempfile
from contextlib import closing, suppress
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from woollama_reference.config import Settings
from woollama_reference.conversations.backend import Addition
from woollama_reference.conversations.backends import sqlite
from woollama_reference.conversations.backends.stored import StoreBacked
from woollama_reference.conversations.backends.stores import RestStore, Store, fault
from woollama_reference.conversations.conversations import Conversations
from woollama_reference.conversations.database import Database
from woollama_reference.conversations.handle import Handle
from woollama_reference.conversations.responses import Record, Responses
from woollama_reference.conversations.table import Table
from woollama_reference.conversations.turns import Link, open_turn
from woollama_reference.errors import InferenceError, NoAnswerError

quick = settings(derandomize=True, deadline=None, database=None, max_examples=25)
FULL = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def handle(id, turns=0):
    ids = tuple(f"{id}{turn}" for turn in range(turns))
    return Handle(id=id, backend="b", model="m", key=f"k{id}", response_ids=ids, created_at=1, updated_at=1)


@quick
@given(
    st.lists(
        st.dictionaries(st.sampled_from('ab"é'), st.tuples(st.booleans(), st.integers(-1, 2))), max_size=5
    )
)
def test_two_tables_writing_at_once_agree_with_a_dict(rounds):
    async def run(folder):
        tables, expected = [Table(folder), Table(folder)], {}
        for changes in rounds:
            made = {id: handle(id, turns) if turns >= 0 else None for id, (_, turns) in changes.items()}
            await asyncio.gather(*(tables[changes[id][0]].put(id, made[id]) for id in made))
            expected = {id: value for id, value in (expected | made).items() if value}
            owners = {response: id for id in expected for response in expected[id].response_ids}
            for table in *tables, Table(folder):
                await table.refresh()
                assert {value.id: value for value in table.handles()} == expected
            if changes:
                assert json.loads((folder / "conversations.json").read_bytes())["resp_to_conv"] == owners

    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(run(Path(folder)))


def test_changes_that_come_together_share_one_write(tmp_path):
    async def run():
        table = Table(tmp_path)
        await asyncio.gather(*(table.put(str(n), handle(str(n))) for n in range(100)))
        return len(table.handles())

    with patch("os.fsync") as fsync:
        assert (asyncio.run(run()), fsync.call_count) == (100, 2)


def test_a_file_saved_by_an_editor_loads_and_keeps_what_we_do_not_know(tmp_path):
    record = {"id": "a", "backend": "b", "model": "m", "created_at": 1, "updated_at": 1, "colour": "red"}
    path = tmp_path / "conversations.json"
    path.write_text(json.dumps({"convs": [record]}, indent=1), "utf-8-sig", newline="\r\n")

    asyncio.run(Table(tmp_path).put("b", handle("b")))

    assert json.loads(path.read_bytes())["convs"][0] == record


@pytest.mark.parametrize(
    "text", [b"{", b"[]", b"{}", b'{"convs": [{"id": 7}]}', b"\xff\xfe", b"[" * 100_000], ids=len
)
def test_a_damaged_file_is_named_and_left_until_it_is_mended(tmp_path, text):
    async def run():
        table = Table(tmp_path)
        with pytest.raises(InferenceError, match=r"conversations\.json is damaged"):
            await table.put("a", handle("a"))
        assert path.read_bytes() == text
        path.unlink()
        await table.put("b", handle("b"))
        return table.handles()

    (path := tmp_path / "conversations.json").write_bytes(text)

    assert asyncio.run(run()) == [handle("b")]


class Memory(Store):
    def __init__(self):
        self.threads, self.fate = {}, "works"
        self.appending, self.may_append = asyncio.Event(), asyncio.Event()

    async def create(self):
        self.threads[thread := os.urandom(4).hex()] = []
        return thread

    async def get(self, thread):
        return self.threads[thread]

    async def append(self, thread, messages):
        self.appending.set()
        await self.may_append.wait()
        if self.fate == "store fails":
            raise fault("is down")
        self.threads[thread] += messages
        if self.fate == "reply lost":
            raise fault("did not answer", NoAnswerError)

    async def delete(self, thread):
        del self.threads[thread]


def state_in(folder, store=None):
    settings = Settings.from_env({"WOOLLAMA_STATE_DIR": str(folder)})
    return Conversations(SimpleNamespace(models=SimpleNamespace(settings=settings), check=str), store)


def record(id, text="", previous=None):
    answer = {"id": f"msg_{id}", "type": "message", "role": "assistant", "content": "a"}
    return Record(id, [{"role": "user", "content": text}], {"output": [answer]}, previous)


async def take_turn(state, link, id, text, store=None):
    """Give the user's texts in the history that the turn was shown."""
    async with open_turn(state, link, "m", store) as turn:
        made = record(id, text)
        await turn.keep(made, made.output)
    contents = [item["content"] for item in turn.history if item["role"] == "user"]
    return [content if isinstance(content, str) else content[0]["text"] for content in contents]


@quick
@given(
    st.lists(st.sampled_from(["works", "store fails", "reply lost", "disk full", "cancelled"]), max_size=6)
)
def test_a_turn_succeeds_exactly_when_both_the_store_and_the_file_hold_it(fates):
    async def take(state, fate, id):
        with suppress(InferenceError), patch("os.fsync", side_effect=FULL if fate == "disk full" else None):
            await take_turn(state, Link(key="k"), id, id)
            return id

    async def run(folder):
        store, kept = Memory(), []
        async with state_in(folder, store) as state:
            for number, fate in enumerate(fates):
                store.fate = fate
                store.appending.clear()
                store.may_append.clear()
                turn = asyncio.create_task(take(state, fate, f"r{number}"))
                if fate == "cancelled":
                    await store.appending.wait()
                    turn.cancel()
                store.may_append.set()
                succeeds = fate in ("works", "cancelled") or (fate == "reply lost" and bool(kept))
                assert await turn == (f"r{number}" if succeeds else None)
                kept += [f"r{number}"] * succeeds

                await (table := Table(folder)).refresh()
                assert [id for each in table.handles() for id in each.response_ids] == kept
                stored = [
                    [message["content"] for message in thread[::2]] for thread in store.threads.values()
                ]
                assert stored == ([kept] if kept else [])

    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(run(Path(folder)))


@quick
@given(st.booleans(), st.lists(st.tuples(st.integers(0, 9), st.sampled_from([None, True])), max_size=6))
def test_every_turn_sees_exactly_its_ancestors_wherever_they_are_kept(has_store, steps):
    async def run(folder):
        store = Memory()
        store.may_append.set()
        async with state_in(folder, store if has_store else None) as state:
            await take_turn(state, Link(key="k"), "in_conversation", "in_conversation")
            await take_turn(state, Link(), "in_chain", "in_chain")
            lines = {id: [id] for id in ("in_conversation", "in_chain")}
            for number, (choice, stored) in enumerate(steps):
                previous, id = list(lines)[choice % len(lines)], f"r{number}"
                assert await take_turn(state, Link(None, previous), id, id, stored) == lines[previous]
                lines[id] = [*lines[previous], id]

    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(run(Path(folder)))


def test_memory_drops_what_was_used_least_recently_and_touches_no_file(tmp_path):
    async def run():
        responses = Responses(Database(tmp_path), memory_bytes=35_000)
        for id, previous in ("a", None), ("b", None), ("c", "b"):
            responses.remember(record(id, "x" * 10_000, previous))
        await responses.item("msg_a", "input")
        responses.remember(record("d", "x" * 10_000))

        assert [id for id in "abcd" if await responses.find(id)] == ["a", "c", "d"]
        with pytest.raises(InferenceError, match="msg_b"):
            await responses.item("msg_b", "input")
        with pytest.raises(InferenceError, match="b, which came before c"):
            await responses.chain(await responses.get("c"))

    asyncio.run(run())
    assert list(tmp_path.iterdir()) == []


def test_a_stored_response_takes_along_an_ancestor_that_memory_dropped_during_its_turn(tmp_path):
    async def run():
        responses = Responses(database := Database(tmp_path), memory_bytes=1)
        responses.remember(record("a"))
        chain = await responses.chain(await responses.get("a"))
        responses.remember(record("other"))

        await responses.store([*chain, record("b", previous="a")])

        assert [each.id for each in await responses.chain(await responses.get("b"))] == ["a", "b"]
        await database.close()

    asyncio.run(run())


def test_a_reference_that_is_added_to_a_conversation_becomes_its_item(tmp_path):
    async def run():
        async with state_in(tmp_path) as state:
            await take_turn(state, Link(), "r1", "hi")
            made, _ = await state.create("", "", None, [{"type": "item_reference", "id": "msg_r1"}])
            return await state.items(made.id)

    [item] = asyncio.run(run())
    assert (item["role"], item["content"][0]["text"]) == ("assistant", "a")


def test_no_statement_of_a_conversations_life_scans_a_table(tmp_path):
    statements, connect = [], sqlite3.connect

    def traced(*args, **options):
        (connection := connect(*args, **options)).set_trace_callback(statements.append)
        return connection

    async def run():
        async with state_in(tmp_path) as state:
            for id, link in ("r1", Link(key="k")), ("r2", Link(None, "r1")), ("r3", Link(None, "r1")):
                await take_turn(state, link, id, id)
            await state.storage.responses.item("msg_r1", "input")
            id = (await state.storage.find("key", "k")).id
            await state.delete_item(id, "msg_r2")
            await state.delete(id)

    with patch("sqlite3.connect", traced):
        asyncio.run(run())

    with closing(connect(tmp_path / "responses.sqlite")) as database:
        queries = [sql for sql in statements if sql.split()[0] in ("SELECT", "DELETE")]
        plans = [row[-1] for sql in queries for row in database.execute(f"EXPLAIN QUERY PLAN {sql}")]
    assert len(queries) > 20
    assert {plan for plan in plans if plan.startswith("SCAN")} <= {"SCAN CONSTANT ROW"}
    assert not (tmp_path / "conversations.json").exists()


def test_a_handle_without_a_backend_moves_to_the_file_of_its_first_backend(tmp_path):
    async def run():
        async with state_in(tmp_path) as state:
            await Table(tmp_path).put(
                "old", Handle(id="old", backend="", model="", created_at=1, updated_at=1)
            )
            new, _ = await state.create("", "", None, [])
            for id, model in ("old", "m"), (new.id, "claude-code/haiku"):
                async with state.holding(id) as held:
                    state.backends.bind(held, model)
                    await state.keep(held, Addition())
            in_file = [
                each["id"] for each in json.loads((tmp_path / "conversations.json").read_bytes())["convs"]
            ]
            assert in_file == [new.id]
            assert await state.storage.database.read("SELECT id FROM handles") == [("old",)]

    asyncio.run(run())


@pytest.mark.parametrize("cause", ["not a database", "newer release"])
def test_a_database_that_cannot_be_used_is_named_and_left_alone(tmp_path, cause):
    path = tmp_path / "responses.sqlite"
    if cause == "newer release":
        with closing(sqlite3.connect(path)) as database:
            database.execute("PRAGMA user_version = 2")
    else:
        path.write_bytes(b"x" * 4096)
    before = path.read_bytes()

    async def run():
        async with state_in(tmp_path) as state:
            assert await take_turn(state, Link(), "r1", "u1") == []
            with pytest.raises(InferenceError, match=rf"responses\.sqlite cannot be used .*{cause}"):
                await take_turn(state, Link(), "r2", "u2", store=True)

    asyncio.run(run())
    assert path.read_bytes() == before


@pytest.mark.parametrize("thread", ["..", "a/../..", "a?b"])
def test_a_thread_id_from_the_file_cannot_name_another_path(thread):
    store = RestStore("http://store.invalid", Settings.from_env({}))

    with patch("aiohttp.ClientSession"), pytest.raises(InferenceError, match="native_id"):
        asyncio.run(store.delete(thread))


def test_an_input_that_was_stored_without_an_id_can_be_deleted(tmp_path, monkeypatch):
    async def run():
        async with state_in(tmp_path) as state:
            await take_turn(state, Link(key="k"), "r1", "a secret", store=True)
            backend, saved = sqlite.Sqlite(state.storage), await state.storage.find("key", "k")
            await backend.delete_item(saved, (await backend.read(saved)).items[0]["id"])
            return await state.storage.database.read("SELECT record FROM responses")

    monkeypatch.setattr(sqlite, "_with_ids", lambda record, ids: record)  # As release 0.2 wrote it.

    [(kept,)] = asyncio.run(run())
    assert json.loads(kept)["input"] == []


def test_a_store_keeps_additional_tools_in_their_place_and_refuses_them_alone(tmp_path):
    tools = {"type": "additional_tools", "role": "developer", "tools": []}

    async def run():
        (store := Memory()).may_append.set()
        async with state_in(tmp_path, store) as state:
            backend, draft = StoreBacked(state.storage, store), handle("a")
            with pytest.raises(InferenceError, match="additional_tools"):
                await backend.keep(draft, Addition([tools]))
            turn = record("r1", "hi")
            await backend.keep(draft, Addition([tools, *turn.input, *turn.output]))
            return (await backend.read(draft)).items

    assert [item["role"] for item in asyncio.run(run())] == ["developer", "user", "assistant"]

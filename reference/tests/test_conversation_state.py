"""What a black box cannot arrange: a disk and a store that fail at a chosen write."""

import asyncio
import errno
import json
import os
import tempfile
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from woollama_reference.config import Settings
from woollama_reference.conversations.backend import Turn
from woollama_reference.conversations.backends import ANY_OTHER
from woollama_reference.conversations.backends.stored import StoreBacked
from woollama_reference.conversations.backends.stores import RestStore, Store, fault
from woollama_reference.conversations.conversations import Conversations, Link
from woollama_reference.conversations.handle import Handle
from woollama_reference.conversations.table import Table
from woollama_reference.engine.events import Done
from woollama_reference.errors import InferenceError
from woollama_reference.lm import Text, User

quick = settings(derandomize=True, deadline=None, database=None, max_examples=40)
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
        self.threads, self.failing = {}, False
        self.appending, self.may_append = asyncio.Event(), asyncio.Event()

    async def create(self):
        self.threads[thread := os.urandom(4).hex()] = []
        return thread

    async def get(self, thread):
        return self.threads[thread]

    async def append(self, thread, messages):
        self.appending.set()
        await self.may_append.wait()
        if self.failing:
            raise fault("is down")
        self.threads[thread] += messages

    async def delete(self, thread):
        del self.threads[thread]


class Parrot:
    def check(self, model_id):
        pass

    async def events(self, model_id, conversation, params, tools):
        yield Text(conversation[-1].content)
        if conversation[-1].content == "model fails":
            raise InferenceError("upstream_error", "no")
        yield Done("stop", None)


@quick
@given(
    st.lists(
        st.sampled_from(["works", "model fails", "store fails", "disk full", "client leaves"]), max_size=6
    )
)
def test_the_store_and_the_file_always_hold_the_same_turns(fates):
    async def take(conversations, fate, id):
        with suppress(InferenceError), patch("os.fsync", side_effect=FULL if fate == "disk full" else None):
            return [event async for event in conversations.turn(Link(key="k"), "m", Turn([User(fate)]), id)]

    async def run(folder):
        store, kept = Memory(), {}
        async with Conversations(folder, {ANY_OTHER: StoreBacked(Parrot(), store)}) as conversations:
            for number, fate in enumerate(fates):
                store.failing = fate == "store fails"
                store.appending.clear()
                store.may_append.clear()
                turn = asyncio.create_task(take(conversations, fate, f"r{number}"))
                if fate == "client leaves":
                    await store.appending.wait()
                    turn.cancel()
                store.may_append.set()
                with suppress(asyncio.CancelledError):
                    assert bool(await turn) == (fate == "works")
                if fate in ("works", "client leaves"):
                    kept[f"r{number}"] = fate

                await (table := Table(folder)).refresh()
                assert [id for each in table.handles() for id in each.response_ids] == list(kept)
                stored = [
                    [message["content"] for message in thread[::2]] for thread in store.threads.values()
                ]
                assert stored == ([list(kept.values())] if kept else [])
        assert {path.name for path in folder.iterdir()} <= {"conversations.json", "conversations.lock"}

    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(run(Path(folder)))


@pytest.mark.parametrize("thread", ["..", "a/../..", "a?b"])
def test_a_thread_id_from_the_file_cannot_name_another_path(thread):
    store = RestStore("http://store.invalid", Settings.from_env({}))

    with patch("aiohttp.ClientSession"), pytest.raises(InferenceError, match="native_id"):
        asyncio.run(store.delete(thread))

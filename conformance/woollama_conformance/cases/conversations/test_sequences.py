"""Changes to stored state in every order, with texts that come again.

A plain list says what each conversation must hold. Items are told apart by their ids, since many are equal.
"""

from itertools import count, product
from typing import NamedTuple

from ...target import plain
from .. import clause, configured, each
from ..messages import assistant, user
from . import create, items, shown, texts, with_rest_store

NOT_FOUND = (400, 404)


def in_every_order(changes, length=3):
    """Return one short sequence in which each run of `length` changes occurs."""
    sequence, seen = [changes[0]] * (length - 1), set()
    while unseen := [each for each in changes if (*sequence[1 - length :], each) not in seen]:
        seen.add((*sequence[1 - length :], unseen[-1]))
        sequence.append(unseen[-1])
    return sequence


class Item(NamedTuple):
    id: str
    text: str


class Turn(NamedTuple):
    id: str
    earlier: list[Item]
    own: list[Item]


class Ledger:
    """Changes a conversation, and notes what it must hold afterwards."""

    def __init__(self, router, provider):
        self.router, self.provider, self.model = router, provider, router.model("chat")
        self.id = create(router, model=self.model)
        self.path = f"/v1/conversations/{self.id}/items"
        self.held, self.turns, self.ids = [], [], set()
        self.numbers = (number % 3 for number in count())

    def listed(self):
        found = items(self.router, self.id, "order=asc&limit=100")
        return [Item(item["id"], text) for item, text in zip(found, texts(found), strict=True)]

    def grows_by(self, *said):
        found = self.listed()
        new = found[len(self.held) :]
        assert found[: len(self.held)] == self.held, "the earlier items are as they were"
        assert [item.text for item in new] == list(said), "the new items come last"
        assert len({item.id for item in new} - self.ids) == len(new), "no id is used a second time"
        self.held, self.ids = found, self.ids | {item.id for item in new}
        return new

    def turn(self):
        question, earlier = f"u{(number := next(self.numbers))}", self.held
        reply = self.router.respond(self.model, [user(question)] * 2, conversation=self.id)
        assert shown(self.provider) == [*(item.text for item in earlier), question, question]
        self.turns.append(Turn(reply.id, earlier, self.grows_by(question, question, f"a{number}")))

    def add(self):
        reply = self.router.post(self.path, {"items": [user("u0"), assistant("a0")]}).wait()
        new = [item.id for item in self.grows_by("u0", "a0")]
        assert [item["id"] for item in reply.json["data"]] == new, "the reply holds just the added items"

    def delete(self, place):
        gone = self.held[place]
        assert self.router.delete(f"{self.path}/{gone.id}").status == 200
        self.held = [item for item in self.held if item != gone]

    def delete_the_last(self):
        self.delete(-1)

    def delete_an_inner_one(self):
        self.delete(-min(2, len(self.held)))

    def left_of(self, some):
        return [item for item in some if item in self.held]

    def check_each_history(self):
        assert self.listed() == self.held
        for turn in self.turns:
            self.router.respond(self.model, "u9", previous_response_id=turn.id, store=False).wait()
            # The latest response stands for the whole conversation.
            history = self.held if turn is self.turns[-1] else self.left_of(turn.earlier + turn.own)
            assert shown(self.provider) == [*(item.text for item in history), "u9"], (
                "a response leads to what is left of its history, and to nothing later"
            )

    def check_each_response(self):
        for turn in self.turns:
            path = f"/v1/responses/{turn.id}"
            given = self.router.get(f"{path}/input_items?order=asc").json["data"]
            found = [item["id"] for item in given + self.router.get(path).json["output"]]
            assert found == [item.id for item in self.left_of(turn.own)], "it lacks just its deleted items"


@clause("STATE-26")
@configured(plain)
def test_turns_additions_and_deletions_in_every_order(router, provider):
    ledger = Ledger(router, provider)
    for _ in range(12):  # The sequence begins with many deletions.
        ledger.add()

    for change in in_every_order(
        [Ledger.turn, Ledger.add, Ledger.delete_an_inner_one, Ledger.delete_the_last]
    ):
        change(ledger)

    ledger.check_each_history()
    ledger.check_each_response()


@clause("STATE-26")
@configured(plain)
@each("change", a_turn=Ledger.turn, an_addition=Ledger.add)
def test_a_conversation_goes_on_after_it_was_emptied(router, provider, change):
    ledger = Ledger(router, provider)
    ledger.turn()
    while ledger.held:
        ledger.delete_the_last()

    change(ledger)
    ledger.turn()

    ledger.check_each_history()
    ledger.check_each_response()


@clause("STATE-26")
@configured(with_rest_store)
def test_turns_and_additions_in_every_order_in_a_store(router, provider):
    ledger = Ledger(router, provider)

    for change in [*in_every_order([Ledger.add, Ledger.turn]), Ledger.add]:
        change(ledger)

    ledger.check_each_history()


@clause("STATE-26")
@configured(plain)
@each("gone", first=0, middle=1, last=2)
def test_a_chain_loses_one_link_wherever_each_is_kept(router, provider, gone):
    model = router.model("chat")
    for stores in product([None, True], repeat=3):
        ids = []
        for store in stores:
            link = {"previous_response_id": ids[-1]} if ids else {}
            ids.append(router.respond(model, "u1", store=store, **link).id)
        assert shown(provider) == ["u1", "a1", "u1", "a1", "u1"], "equal turns are all kept"

        assert router.delete(f"/v1/responses/{ids[gone]}").status == 200

        lost = [id for id in ids if router.get(f"/v1/responses/{id}").status != 200]
        assert lost == [ids[gone]], "only the deleted response is gone"
        later = router.respond(model, "u2", previous_response_id=ids[-1], store=False)
        assert later.status in NOT_FOUND, "a chain that lacks a link is not continued"

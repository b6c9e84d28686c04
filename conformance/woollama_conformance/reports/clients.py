"""Tells from a report which real clients work with the gateway, and which clause stops each of the others."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..real_clients import AREA, REAL_CLIENTS
from ..verdict.ids import CaseId
from ..verdict.results import Case
from .text import grouped

_WHOLE_CONVERSATION = "CLIENT-3"
"""Only a pass of this clause shows that a client works."""
_TITLES = {name.replace("_", "-"): client.title for name, client in REAL_CLIENTS.items()}
LEGEND = "Each client holds two turns with a tool call, on its default settings, over each kind of provider."


class Cell(NamedTuple):
    words: str
    stopped_by: Case | None = None

    @property
    def kind(self) -> str:
        """Return the outcome whose colour this cell takes.

        A client is stopped even if a baseline accepts that.
        """
        return "failed" if self.stopped_by else "passed" if self.words == "works" else "not_claimed"


class ClientTable(NamedTuple):
    providers: list[str]
    rows: dict[str, list[Cell]]


def client_of(case: Case) -> list[str]:
    """Return the title of the client whose working this case decides, if there is one."""
    if case.area != AREA or case.level != "MUST":
        return []
    return [_TITLES[name] for name in CaseId.parse(case.id).parameters if name in _TITLES]


def table(cases: Iterable[Case]) -> ClientTable | None:
    """Return a row for each client and a column for each dialect of provider, unless no client was judged."""
    relevant = [case for case in cases if client_of(case)]
    providers = sorted({_provider(case) for case in relevant if case.outcome != "not_claimed"})
    by_client = grouped(relevant, lambda case: client_of(case)[0])
    rows = {
        title: [_cell([case for case in by_client[title] if _provider(case) == each]) for each in providers]
        for title in _TITLES.values()
        if title in by_client
    }
    return ClientTable(providers, rows) if providers else None


def in_words(cases: Sequence[Case]) -> str:
    """Sum up the cases of one client, as in `works over chat; stopped by CLIENT-2 over ollama`."""
    ran = grouped((case for case in cases if case.outcome != "not_claimed"), _provider)
    verdicts = grouped(sorted(ran), lambda provider: _cell(ran[provider]).words)
    if len(verdicts) == 1:
        return next(iter(verdicts))
    return "; ".join(f"{words} over {', '.join(providers)}" for words, providers in verdicts.items())


def _provider(case: Case) -> str:
    return CaseId.parse(case.id).parameters[0].rpartition(">")[2]


def _cell(cases: Sequence[Case]) -> Cell:
    if failed := [case for case in cases if case.failure]:
        first = min(failed, key=lambda case: case.clause)
        return Cell(f"stopped by {first.clause}", first)
    if any(case.outcome == "passed" and case.clause == _WHOLE_CONVERSATION for case in cases):
        return Cell("works")
    is_unclaimed = cases and all(case.outcome == "not_claimed" for case in cases)
    return Cell("not claimed" if is_unclaimed else "not judged")

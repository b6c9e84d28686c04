"""Each key of the config files is edited once, with a reload after each, while clients and servers watch."""

from functools import cache

from ...oracle.data import as_json
from ...oracle.generate import revision_moves
from ...oracle.generate.values import Values
from ...oracle.model.faults import LISTS
from ...oracle.play.player import play
from ...oracle.play.stage import set_up
from ...oracle.revisions import NEEDS
from .. import clause, configured, needs


def with_witnesses(sandbox):
    return set_up(revision_moves.world(Values("world"), store="mcp"), sandbox)


pytestmark = [configured(with_witnesses), needs(*NEEDS)]


@cache
def played(sandbox, router, *keys):
    return play([revision_moves.revision(Values("edits"), "mcp", keys)], sandbox, router)[0]


def require_none(faults):
    for fault in faults:
        details = f"It called for {as_json(fault.expected)}, and got {as_json(fault.received)}"
        raise AssertionError(f"this does not hold: {fault.words}\n{details}")


@clause("HARD-42")
def test_each_edit_takes_effect_and_disturbs_nothing_else(sandbox, router):
    faults = played(sandbox, router, *revision_moves.ACCEPTED).faults

    require_none(fault for fault in faults if fault.clause != LISTS)


@clause(LISTS)
def test_each_edit_that_changes_a_list_is_announced(sandbox, router):
    record = played(sandbox, router, *revision_moves.ACCEPTED)

    require_none(fault for fault in record.faults if fault.clause == LISTS)
    prompts = {as_json(view["prompts"]) for view in record.seen.get("views", [])}
    assert len(prompts) > 1, "some reload changes a list"


@clause("HARD-43")
def test_each_edit_that_is_refused_changes_nothing(sandbox, router):
    require_none(played(sandbox, router, *revision_moves.REFUSED).faults)

from dataclasses import replace
from typing import get_args

import pytest

from evolve.core.ledger import TRANSITIONS, Ledger
from evolve.core.records import Call, Execution, Idea, IdeaStatus


@pytest.mark.parametrize(
    ("record", "status"),
    [
        (Idea("i1", "Widen", status="banned"), "ready"),
        (Idea("i1", "Widen", status="proposed"), "tried"),
        (Execution("e1", "c1", 0, status="queued"), "ok"),
        (Execution("e1", "c1", 0, status="ok"), "ok"),
        (Call("m1", "invent", "model", status="lost"), "ok"),
    ],
)
def test_a_forbidden_change_is_refused_and_leaves_no_trace(record, status):
    ledger = Ledger([record])
    with pytest.raises(ValueError, match=f"{record.id} is {record.status}, and cannot change to {status}"):
        ledger.put(replace(record, status=status))
    assert (ledger.drain(), [*ledger.ideas.values(), *ledger.executions.values(), *ledger.calls.values()]) == (
        [],
        [record],
    )


@pytest.mark.parametrize("status", get_args(IdeaStatus))
def test_a_person_can_ban_an_idea_in_any_status(status):
    ledger = Ledger([Idea("i1", "Widen", status=status)])
    assert [ledger.mark("i1", "banned")] == ledger.queue("banned")
    assert TRANSITIONS[Idea][status] <= set(get_args(IdeaStatus))

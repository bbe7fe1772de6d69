"""The schedule, the dispatcher and the run's state on a real database, with the results handed in by the test."""

import pytest
from sqlalchemy import create_engine, text

from evolve.core.jobs import Outcome
from evolve.core.records import Execution, Idea
from evolve.errors import RunError
from evolve.executors.inline import InlineExecutor
from evolve.loop.coordinator import LOST_IN_A_ROW, RunCoordinator
from evolve.loop.dispatch import Dispatcher
from evolve.loop.loop import IdeaSource
from evolve.loop.results import usual_seconds
from evolve.loop.schedule import ATTEMPTS, Schedule
from evolve.loop.state import claimed
from evolve.search.search import Search
from tests.support.edited_runs import family


@pytest.fixture
def state(tmp_path, db):
    family(tmp_path, db).save()
    with claimed("demo", db) as state:
        yield state


def scheduled(state, *candidates):
    """A schedule in which these candidates are queued."""
    for candidate in candidates:
        state.ledger.put(Execution(state.ledger.next_id(Execution), candidate, seed=1, status="queued"))
    search = Search(state.ledger, state.run.spec, state.run.settings, state.budget)
    return Schedule(state.ledger, state.run.spec, search, seed=0)


def test_a_result_that_comes_twice_counts_once(state):
    schedule = scheduled(state, "c2")
    dispatcher, execution = Dispatcher(schedule, InlineExecutor(None)), schedule.ask().id
    schedule.tell(execution, dispatcher.accept(execution, Outcome("ok", {"score": 12.0})))
    assert dispatcher.accept(execution, Outcome("ok", {"score": 99.0})) is None
    assert state.ledger.executions[execution].metrics == {"score": 12.0}


def test_a_job_is_sent_a_bounded_number_of_times_and_many_lost_ones_stop_the_run(state):
    sent = []
    executor = InlineExecutor(lambda job: sent.append(job) or Outcome("lost", reason="The worker died."))
    with pytest.raises(RunError, match=r"in a row were lost\. The worker died"):
        RunCoordinator(state, scheduled(state, *["c2"] * 9), executor, []).run(IdeaSource())
    assert len(sent) == ATTEMPTS * LOST_IN_A_ROW
    assert (state.ledger.finished[-1].status, state.ledger.ideas["i1"].status) == ("lost", "tried")


def test_an_idea_that_was_banned_in_flight_is_not_sent_again(state):
    execution = scheduled(state, "c2").ask().id
    state.ledger.mark("i1", "banned")
    assert scheduled(state, "c3").ask().candidate == "c3"
    assert "banned" in state.ledger.executions[execution].reason


def test_a_candidate_that_hangs_does_not_lengthen_the_time_kept_for_confirmation(state):
    schedule, usual = scheduled(state, "c2", "c2", "c2"), usual_seconds(state.ledger)
    for _ in range(3):
        schedule.tell(schedule.ask().id, Outcome("timeout", reason="Too slow.", seconds=3600))
    assert usual_seconds(state.ledger) == usual


def test_what_a_failed_save_held_goes_into_the_next(state, db):
    idea = state.ledger.put(Idea(state.ledger.next_id(Idea), "Survive"))
    engine = create_engine(db)
    with engine.begin() as connection:
        connection.execute(text("CREATE TRIGGER full BEFORE INSERT ON ideas BEGIN SELECT absent(); END"))
    with pytest.raises(RunError):
        state.save()
    with engine.begin() as connection:
        connection.execute(text("DROP TRIGGER full"))
    engine.dispose()
    state.save()
    assert state.store.ledger(state.run).ideas[idea.id] == idea

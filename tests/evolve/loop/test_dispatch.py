"""The dispatcher and the run's state on real Ray and a real database, with the results handed in by the test."""

import pytest
from sqlalchemy import create_engine, text

from evolve.core.jobs import Outcome
from evolve.core.records import Execution, Idea
from evolve.errors import RunError
from evolve.executors.ray.executor import open_pool
from evolve.loop.dispatch import ATTEMPTS, LOST_IN_A_ROW, Dispatcher
from evolve.loop.state import claimed
from evolve.search.search import Search
from tests.support.edited_runs import family

LOST = Outcome("lost", reason="The worker died.")


@pytest.fixture
def state(tmp_path, db):
    family(tmp_path, db).save()
    with claimed("demo", db) as state:
        yield state


@pytest.fixture
def dispatching(state, shared_ray):
    with open_pool(state.task, None, 1) as pool:
        yield lambda: Dispatcher(state, pool, Search(state.ledger, state.run.spec, state.run.settings), 1)


def fill(state, dispatcher, candidate="c2"):
    dispatcher.fill(lambda: state.ledger.put(Execution(state.ledger.next_id(Execution), candidate, seed=1)))


def start(state, dispatcher, candidate="c2"):
    fill(state, dispatcher, candidate)
    (execution,) = dispatcher.in_flight
    return execution


def test_a_result_that_comes_twice_counts_once(state, dispatching):
    execution = start(state, dispatcher := dispatching())
    before = len(state.ledger.finished)
    for score in (12.0, 99.0):
        dispatcher.receive(execution, Outcome("ok", {"score": score}))
    assert [each.metrics for each in state.ledger.finished[before:]] == [{"score": 12.0}]


def test_a_job_is_sent_a_bounded_number_of_times_and_many_lost_ones_stop_the_run(state, dispatching):
    dispatcher, sent = dispatching(), []
    for _ in range(ATTEMPTS * LOST_IN_A_ROW - 1):
        sent.append(start(state, dispatcher))
        dispatcher.receive(sent[-1], LOST)
    with pytest.raises(RunError, match=r"in a row were lost\. The worker died"):
        dispatcher.receive(start(state, dispatcher), LOST)
    assert sent.count(sent[0]) == ATTEMPTS
    assert (state.ledger.executions[sent[0]].status, state.ledger.ideas["i1"].status) == ("lost", "tried")


def test_an_idea_that_was_banned_in_flight_is_not_sent_again(state, dispatching):
    execution = start(state, dispatching())
    state.ledger.mark("i1", "banned")
    assert start(state, dispatching(), "c3") != execution
    assert "banned" in state.ledger.executions[execution].reason


def test_a_candidate_that_hangs_does_not_lengthen_the_time_kept_for_confirmation(state, dispatching):
    dispatcher = dispatching()
    usual = dispatcher.long_execution
    for _ in range(3):
        dispatcher.receive(start(state, dispatcher), Outcome("timeout", reason="Too slow.", seconds=3600))
    assert dispatcher.long_execution == usual


@pytest.mark.parametrize(("workers", "seconds", "in_flight"), [(16, 1, 18), (16, 600, 16), (12, 1, 12)])
def test_short_jobs_queue_ahead_only_where_ray_holds_them_to_the_workers(
    state, shared_ray, workers, seconds, in_flight
):
    resources = state.run.spec.resources.model_copy(update={"cpus": 0.25})
    state.update(spec=state.run.spec.model_copy(update={"resources": resources}))
    with open_pool(state.task, None, 1) as pool:
        dispatcher = Dispatcher(state, pool, Search(state.ledger, state.run.spec, state.run.settings), workers)
        for _ in range(20):
            fill(state, dispatcher)
            dispatcher.receive(min(dispatcher.in_flight), Outcome("ok", {"score": 1.0}, seconds=seconds))
        dispatcher.in_flight.clear()
        fill(state, dispatcher)
    assert len(dispatcher.in_flight) == in_flight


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

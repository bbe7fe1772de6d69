"""The page's headline is not green, and does not mislead, when something went wrong."""

from evolve.core.records import Gain, Verdict
from evolve.reports import page
from evolve.reports.page_view import View
from evolve.store.store import Store
from tests.support.written_runs import WrittenRun


def shown(run):
    with Store(run.db) as store:
        return str(page.content(View.read(store, run.name))["sections"]["verdict"])


def test_a_failed_baseline_gives_its_reason_and_leads_to_its_log(tmp_path):
    verdict = shown(WrittenRun(tmp_path, baseline="No module named torch").save(status="failed"))
    assert "<h1>The baseline failed.</h1>" in verdict
    assert 'No module named torch. <a href="#c1">Read its log</a>.' in verdict


def test_a_loss_on_held_out_data_outranks_a_confirmed_gain(tmp_path):
    run = WrittenRun(tmp_path)
    gain, loss = Gain("score", 2, 1, 1, (0.5, 1.5), 3), Gain("score", 0.5, 1, -0.5, (-0.7, -0.3), 3)
    verdict = shown(run.save(verdict=Verdict(run.attempt("Overfit", 2), gains=(gain,), confirmed=True, held_out=loss)))
    assert 'data-tone="bad"' in verdict
    assert "<h1>The gain did not carry over" in verdict

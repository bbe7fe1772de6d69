import html
import re
import socket
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from evolve.api.query import RunView
from evolve.api.report import report, ui
from evolve.core.phase import Phase
from evolve.core.records import Execution, Gain, Verdict
from evolve.errors import InputError
from evolve.reports import page
from evolve.reports.page_charts import charts
from evolve.reports.page_view import View
from evolve.store.store import Store
from tests.support.written_runs import WrittenRun


def fetch(url, path, method="GET", **headers):
    connection = HTTPConnection(urlsplit(url).netloc)
    connection.request(method, path, headers=headers)
    with connection.getresponse() as response:
        return response.status, response.read().decode()


@pytest.mark.parametrize(
    ("verdict", "status", "headline", "evidence"),
    [
        (Verdict(), "finished", "No gain was shown.", "The best is the baseline"),
        (Verdict("c2", 1.2), "stopped", "No gain was shown yet.", "c2 leads"),
        (Verdict("c2", 1.2, (Gain("score", 1.1, 1, 0.1, (-0.1, 0.3), 5),)), "finished", "No gain was shown.", "luck"),
    ],
)
def test_a_gain_that_was_not_confirmed_is_not_claimed(tmp_path, verdict, status, headline, evidence):
    run = WrittenRun(tmp_path)
    run.attempt("Lucky", 9.0)
    report("demo", tmp_path / "new/report.html", db=run.save(status=status, verdict=verdict).db)
    found = re.search(r"<h1>(.*?)</h1>\s*<p>(.*?)</p>", (tmp_path / "new/report.html").read_text(), re.S)
    assert found[1] == headline
    assert evidence in html.unescape(found[2])


@pytest.mark.parametrize(
    ("held_out", "tone", "words"),
    [
        ((0.1, 0.3), "good", "rose from 1.00 to 1.50"),
        ((-0.1, 0.3), "doubt", "not shown"),
        ((-0.3, 0.1), "bad", "did worse"),
    ],
)
def test_the_headline_is_green_only_if_the_gain_carries_over(tmp_path, held_out, tone, words):
    run, gain = WrittenRun(tmp_path), sum(held_out) / 2
    gains, check = (
        (Gain("score", 1.5012, 1.0034, 0.4978, (0.1, 0.9), 5),),
        Gain("score", 1 + gain, 1, gain, held_out, 5),
    )
    run.save(verdict=Verdict(run.attempt("Widen", 1.5), gains=gains, confirmed=True, held_out=check))
    assert re.search(f'data-tone="{tone}".*<h1>[^<]*{words}', section(run, "verdict"), re.S)


def test_a_baseline_that_crashed_is_the_headline(tmp_path):
    run = WrittenRun(tmp_path, baseline="No module named torch").save(status="failed")
    assert re.search('data-tone="bad".*<h1>The baseline failed.*named torch.*href="#c1"', section(run, "verdict"), re.S)


def test_nothing_is_running_in_a_run_that_was_cut_off(tmp_path):
    run = WrittenRun(tmp_path)
    run.ledger.put(Execution("e2", "c1", 1))
    for status, phase, shown in [("running", Phase.CONFIRMATION, "confirmation"), ("finished", Phase.ABLATION, "done")]:
        summary = RunView("demo", run.save(status=status, phase=phase).db).status()
        assert (summary["phase"], summary["running"], summary["seconds_left"]) == (shown, [], None)
        assert "1 cut off" in section(run, "cost")


def section(run, name):
    with Store(run.db) as store:
        return page.content(View.read(store, "demo"))["sections"][name]


def test_a_diverged_score_does_not_flatten_the_progress_chart(tmp_path):
    run = WrittenRun(tmp_path, fitness="minimize = 'score'")
    for score in [*(0.5 + number / 20 for number in range(12)), 1e300]:
        run.attempt("Idea", score)
    with Store(run.save().db) as store:
        progress = charts(View.read(store, "demo"))["progress"]
    assert [(y < 3, record) for _, y, _, record in progress["outliers"]] == [(True, "e14")]
    assert progress["best"] == [(1, 1.0), (2, 0.5), (14, 0.5)]


def test_a_report_replaces_no_other_kind_of_file(tmp_path):
    run = WrittenRun(tmp_path).save()
    with pytest.raises(InputError, match=r"must end in \.html"):
        report("demo", tmp_path / "runs.db", db=run.db)


def test_the_server_is_on_loopback_read_only_and_checks_the_host(tmp_path):
    WrittenRun(tmp_path, name="other")
    with ui("demo", db=WrittenRun(tmp_path).save().db) as url:
        assert urlsplit(url).hostname == "127.0.0.1"
        assert fetch(url, "/content", Host="localhost:9")[0] == 200
        for host in ("rebound.invalid", "localhost.rebound.invalid", ""):
            assert fetch(url, "/content", Host=host) == (403, "Open this page as localhost or 127.0.0.1.")
        assert {fetch(url, "/", method)[0] for method in ("POST", "PUT", "DELETE")} == {501}
        assert {fetch(url, path)[0] for path in ("/../runs.db", "/runs.db", "/?run=other")} == {404}
        assert [name in fetch(url, "/runs/content")[1] for name in ("run=demo", "run=other")] == [True, False]
        assert fetch(url, "/detail?id=c99") == (200, '{"candidates": {}, "ideas": {}}')


def test_a_taken_port_and_an_unknown_run_are_named(tmp_path):
    run = WrittenRun(tmp_path).save()
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="another with --port"):
        ui("demo", port=taken.getsockname()[1], db=run.db).__enter__()
    with pytest.raises(InputError, match="Did you mean 'demo'"):
        ui("deno", db=run.db).__enter__()

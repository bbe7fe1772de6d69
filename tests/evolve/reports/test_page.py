"""The page in a real browser."""

import os
import random
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from evolve.api.report import report, ui
from evolve.core.records import BASELINE, Credit, Gain, Verdict
from tests.support.written_runs import WrittenRun

MARKUP = '</script><img src=x onerror="window.ran=1"><a href="x">a</a><b>&amp;%{x}'
# Left alone, Chromium looks up its maker's hosts at every start.
OFFLINE = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
GAIN = Gain("score", 1.75, 1.0, 0.75, (0.5, 1.0), 6)
PATIENCE_MS = 120_000  # for a crowded machine

expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=OFFLINE)


@pytest.fixture
def page(browser):
    """Any script error or breach of the page's content policy fails the test."""
    page = browser.new_page(viewport={"width": 1280, "height": 800})
    page.set_default_timeout(PATIENCE_MS)
    page.requests, errors = [], []
    page.on("request", lambda request: page.requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.on("console", lambda message: "Content Security Policy" in message.text and errors.append(message.text))
    yield page
    page.close()
    assert errors == []


@pytest.fixture
def show(page, tmp_path):
    def show(run):
        report(run.name, tmp_path / "report.html", db=run.db)
        page.goto((tmp_path / "report.html").as_uri())
        return tmp_path / "report.html"

    return show


def won(folder):
    run = WrittenRun(folder)
    first = run.attempt("Widen", 1.5, rationale="More units.", code="WIDTH = 64", output="epoch 9", expected_gain=0.2)
    run.attempt("Diverge", "exit status 1: loss is NaN", output="Traceback: nan")
    run.attempt("Shrink", 0.5)
    best = run.attempt("Warm up", 1.8, on=first)
    run.propose("Ask raters", status="unimplemented", reason="No edit applied.")
    credits = [Credit("i1", "ablated", 0.5, 0.4, 0.6), Credit("i3", "estimated", -0.5, -0.7, -0.3)]
    held_out = Gain("score", 1.1, 1.0, 0.1, (-0.1, 0.3), 6)
    verdict = Verdict(best, 1.8, (GAIN,), confirmed=True, confirmations=1, held_out=held_out)
    return run.save([*credits, Credit("i4", "entangled")], verdict=verdict)


def point_at(page, chart, record):
    """Move the mouse onto the point that stands for a record."""
    page.locator(f"#{chart}-chart").scroll_into_view_if_needed()
    x, y = page.evaluate(
        """([chart, record]) => {
            const trace = [...document.querySelectorAll(`#${chart}-chart .scatterlayer .trace`)]
                .find((trace) => trace.__data__[0].trace.customdata?.includes(record));
            const place = trace.__data__[0].trace.customdata.indexOf(record);
            const box = trace.querySelectorAll(".point")[place].getBoundingClientRect();
            return [box.x + box.width / 2, box.y + box.height / 2];
        }""",
        [chart, record],
    )
    page.mouse.move(x, y)
    expect(page.locator(f"#{chart}-chart .hovertext")).to_be_visible()
    return x, y


def test_the_page_gives_the_verdict_then_the_evidence_and_requests_nothing(page, show, tmp_path):
    path = show(won(tmp_path))
    expect(page.locator("h1")).to_have_text("The gain is confirmed: score rose from 1 to 1.75.")
    expect(page.locator("#verdict")).to_contain_text("+0.5 to +1")
    expect(page.locator("#verdict")).to_contain_text("was not shown to carry over")
    expect(page.locator("#winner")).to_contain_text("entangled")
    expect(page.locator("#failures > p")).to_have_text(
        "Crashed or timed out: 1. Ran, and made the score worse: 1. Could not be implemented: 1."
    )
    expect(page.locator("#cost")).to_contain_text("0:00:10")
    for chart in ("progress", "effects", "forecast", "lineage"):
        expect(page.locator(f"#{chart}-chart .scatterlayer .point").first).to_be_attached()
    expect(page.locator("#front-section")).to_be_hidden()

    page.mouse.click(*point_at(page, "lineage", "c2"))
    expect(page.locator("#detail")).to_contain_text("More units.")
    expect(page.locator("#detail .diff .added")).to_have_text("+WIDTH = 64")
    expect(page.locator("#detail .log")).to_have_text("epoch 9")

    page.keyboard.press("Escape")
    page.fill("#idea-filter", "diverge")
    page.locator("#ideas tbody tr:visible button").click()
    expect(page.locator("#detail .log")).to_have_text("Traceback: nan")
    assert page.requests == [path.as_uri()]


def test_text_from_the_run_stays_text(page, show, tmp_path):
    run = WrittenRun(tmp_path, name=MARKUP, goal=MARKUP, fitness="maximize = '<b>m</b>'", baseline={"<b>m</b>": 1})
    fields = {"rationale": MARKUP, "source": MARKUP, "code": f"# {MARKUP}", "output": MARKUP, "expected_gain": 1}
    best = run.attempt("<b>bold</b>&amp;%{x}", {"<b>m</b>": 2}, **fields)
    run.attempt(MARKUP, MARKUP)
    credits = [Credit("i1", "estimated", 1, 0, 2)]
    show(run.save(credits, "failed", verdict=Verdict(best, notes=(MARKUP,)), stop_reason=MARKUP, warnings=(MARKUP,)))

    expect(page.locator("#effects-chart .ytick")).to_have_text("<b>bold</b>&amp;%{x}")
    expect(page.locator("#progress-chart .ytitle")).to_have_text("<b>m</b>")
    where = point_at(page, "lineage", best)
    expect(page.locator("#lineage-chart .hovertext")).to_have_text("c2: <b>bold</b>&amp;%{x}")
    page.mouse.click(*where)
    for part in ("#verdict", "#failures", "#ideas", "#winner .diff", "#detail .prose", "#detail .diff", "#detail .log"):
        expect(page.locator(part)).to_contain_text(MARKUP[:55])
    assert page.locator("img, b, a[href]").count() == 0
    assert page.evaluate("window.ran") is None


def test_several_objectives_show_their_front(page, show, tmp_path):
    run = WrittenRun(tmp_path, fitness="maximize = 'score'\nminimize = 'ms'", baseline={"score": 1, "ms": 9})
    front = {run.attempt(title, m): m for title, m in [("Big", {"score": 3, "ms": 8}), ("Fast", {"score": 2, "ms": 1})]}
    show(run.save(verdict=Verdict(front=front)))
    expect(page.locator("#front-chart .ytitle")).to_have_text("ms (lower is better)")
    page.mouse.click(*point_at(page, "front", "c3"))
    expect(page.locator("#detail")).to_contain_text("Fast")


def test_the_live_page_follows_the_run_and_keeps_the_readers_place(page, tmp_path):
    run = WrittenRun(tmp_path, baseline=None).save(status="waiting")
    with ui(db=run.db) as url:
        page.goto(url)
        page.click("text=demo")
        expect(page.locator("h1")).to_have_text("No gain was shown yet.")
        run.execute(BASELINE, 1.0)
        best = [run.attempt(f"Idea {number}", 1 + number / 100, output="done") for number in range(30)][-1]
        run.save(status="waiting")
        expect(page.locator("#ideas tbody tr")).to_have_count(30)

        page.evaluate("document.querySelector('#lineage-chart [data-title=\"Zoom in\"]').click()")
        page.fill("#idea-filter", "idea")
        page.locator("#ideas >> text=Idea 25").click()
        expect(page.locator("#detail .log")).to_have_text("done")
        place = """() => [
            Math.round(document.getElementById("idea-filter").getBoundingClientRect().top),
            document.getElementById("idea-table").scrollTop,
            document.getElementById("lineage-chart").layout.yaxis.range,
        ]"""
        before = page.evaluate(place)
        assert before[1] > 0

        run.attempt("Something else", "exit status 1")
        run.execute("c27", 1.3, output="again")
        run.save(verdict=Verdict(best, gains=(GAIN,), confirmed=True), warnings=("A warning that moves the page.",))
        expect(page.locator("h1")).to_contain_text("The gain is confirmed")
        expect(page.locator("#detail .log")).to_have_text("again")
        expect(page.locator("#ideas tbody tr:visible")).to_have_count(30)
        assert page.evaluate(place) == before
        assert all(request.startswith(url) for request in page.requests)
    expect(page.locator("#offline")).to_be_visible()


def test_a_thousand_candidates_stay_usable(page, show, tmp_path):
    rng, run, best = random.Random(0), WrittenRun(tmp_path), BASELINE
    for number in range(1, 1000):
        candidate = run.attempt(f"Idea {number}", rng.random(), on=best, output=f"step\n{'.' * 30_000}\nend {number}")
        best = candidate if number % 40 == 0 else best
    path = show(run.save(verdict=Verdict(best, gains=(GAIN,), confirmed=True)))
    assert path.stat().st_size < 20 * 2**20

    points = page.locator("#lineage-chart .scatterlayer .point")
    expect(points).to_have_count(25)
    page.uncheck("#ancestry-only")
    expect(points).to_have_count(1000)
    page.fill("#go-to", "c865")
    page.press("#go-to", "Enter")
    expect(page.locator("#detail .log")).to_contain_text("end 864")
    expect(page.locator("#detail .diff .added")).to_have_text("+X += 864")

"""The page in a real browser."""

import os
import random
import re
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from playwright.sync_api import expect, sync_playwright

import evolve
from evolve.api.report import report, ui
from evolve.core.records import BASELINE, Credit, Gain, Lesson, Verdict
from evolve.store.store import Store
from tests.support import commands
from tests.support import model_server as model
from tests.support.tasks import TOML, gated_task, write_files
from tests.support.written_runs import WrittenRun

MARKUP = '</script><img src=x onerror="window.ran=1"><a href="x">a</a><b>&amp;%{x}'
# Left alone, Chromium looks up its maker's hosts at every start.
OFFLINE = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
ONE_RENDERER = ["--renderer-process-limit=1", "--disable-site-isolation-trials"]
# A live page then asks for news more often than every two seconds.
HASTE = "{ const wait = setTimeout; window.setTimeout = (act, ms, ...rest) => wait(act, Math.min(ms, 500), ...rest); }"
GAIN = Gain("score", 1.75, 1.0, 0.75, (0.5, 1.0), 6)
PHONE = {"width": 390, "height": 844}
PATIENCE_MS = 120_000  # for a crowded machine

expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="module")
def tab():
    """One for all the tests, since the browser then compiles the charts' library only once."""
    # The headless shell is the same engine, without the windows and services that are slow to start.
    program = next(filter(None, map(shutil.which, ("chromium-headless-shell", "chromium", "chromium-browser"))), None)
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on the PATH")
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=program, args=OFFLINE + ONE_RENDERER).new_page()
        tab.set_default_timeout(PATIENCE_MS)
        tab.add_init_script(HASTE)
        tab.on("request", lambda request: tab.requests.append(request.url))
        tab.on("pageerror", lambda error: tab.errors.append(str(error)))
        tab.on("console", lambda message: "Content Security Policy" in message.text and tab.errors.append(message.text))
        yield tab


@pytest.fixture
def page(tab, tmp_path_factory):
    """Any script error or breach of the page's content policy fails the test."""
    tab.requests, tab.errors = [], []
    tab.set_viewport_size({"width": 1280, "height": 800})
    yield tab
    blank = write_files(tmp_path_factory.getbasetemp(), {"blank.html": ""}) / "blank.html"
    tab.goto(blank.as_uri())  # for about:blank the browser would start a new process
    tab.mouse.move(0, 0)
    assert tab.errors == []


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
    credits = [Credit("i1", "ablated", 0.5, 0.4, 0.6, share=0.6), Credit("i3", "estimated", -0.5, -0.7, -0.3)]
    run.ledger.put(Lesson("l1", "Width is idle.", ("e1",), "gpt", "revised"))
    run.ledger.put(Lesson("l2", "Width pays.", ("e2", "e4"), "gpt", replaces=("l1",)))
    run.ledger.put(Lesson("l3", "Decay hurts.", ("e3",), "gpt", inherited_from="old"))
    run.execute(first, 1.6, output="a later log")
    verdict = Verdict(best, 1.8, (GAIN,), confirmed=True, confirmations=1, simpler=first)
    return run.save([*credits, Credit("i4", "entangled", share=0.15)], verdict=verdict)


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
    expect(page.locator(".waterfall .number")).to_have_text(["1", "+0.60", "+0.15", "1.75"])
    first, second, whole = (bar.bounding_box() for bar in page.locator(".waterfall i").all())
    assert (first["width"], second["x"]) == pytest.approx((0.8 * whole["width"], first["x"] + first["width"]), abs=1)
    expect(page.locator("#winner")).to_contain_text("c2, with 1 of these 2 ideas: Widen.")
    expect(page.locator("#fates button")).to_have_text(
        ["all 5", "kept 2", "crashed 1", "made it worse 1", "not implemented 1"]
    )
    expect(page.locator("#lessons li")).to_have_text(
        ["Width pays. From e2, e4, by gpt.", "Decay hurts. From e3 of run old, by gpt."]
    )
    expect(page.locator("#lessons a")).to_have_text(["e2", "e4"])
    expect(page.locator("#cost")).to_contain_text("0:00:12")
    for chart in ("progress", "forecast", "lineage"):
        expect(page.locator(f"#{chart}-chart .scatterlayer .point").first).to_be_attached()
    expect(page.locator("#front-section, #now-section").filter(visible=True)).to_have_count(0)

    page.mouse.click(*point_at(page, "progress", "e2"))
    expect(page.locator("#drawer .log")).to_have_text("epoch 9")
    page.click("#drawer a[href='#c2']")
    expect(page.locator("#drawer .log")).to_have_text("a later log")
    expect(page.locator("#drawer .diff .added")).to_have_text("+WIDTH = 64")
    page.click("#drawer >> text=Widen")
    expect(page.locator("#drawer")).to_contain_text("More units.")

    page.keyboard.press("Escape")
    page.fill("#idea-filter", "diverge")
    page.locator("#ideas tbody tr:visible a[href^='#i']").click()
    expect(page.locator("#drawer .log")).to_have_text("Traceback: nan")
    assert page.requests == [path.as_uri()]
    page.goto(f"{path.as_uri()}#e2")
    page.reload()
    expect(page.locator("#drawer .log")).to_have_text("epoch 9")


def test_text_from_the_run_stays_text(page, show, tmp_path):
    run = WrittenRun(tmp_path, name=MARKUP, goal=MARKUP, fitness="maximize = '<b>m</b>'", baseline={"<b>m</b>": 1})
    fields = {"rationale": MARKUP, "source": MARKUP, "code": f"# {MARKUP}", "output": MARKUP, "expected_gain": 1}
    best = run.attempt("<b>bold</b>&amp;%{x}", {"<b>m</b>": 2}, **fields)
    run.attempt(MARKUP, MARKUP)
    run.ledger.put(Lesson("l1", MARKUP, ("e1",), MARKUP, inherited_from=MARKUP))
    credits = [Credit("i1", "estimated", 1, 0, 2)]
    show(run.save(credits, "failed", verdict=Verdict(best, notes=(MARKUP,)), stop_reason=MARKUP, warnings=(MARKUP,)))

    expect(page.locator(".waterfall a[href='#i1']")).to_have_text("<b>bold</b>&amp;%{x}")
    expect(page.locator("#progress-chart .ytitle")).to_have_text("<b>m</b>")
    where = point_at(page, "lineage", best)
    expect(page.locator("#lineage-chart .hovertext")).to_have_text("c2: <b>bold</b>&amp;%{x}")
    page.mouse.click(*where)
    expect(page.locator("#drawer li").first).to_have_text("<b>bold</b>&amp;%{x}")
    page.locator("#drawer li a").first.click()
    for part in ("#verdict", "#lessons", "#ideas", "#winner .diff", "#drawer .prose", "#drawer .diff", "#drawer .log"):
        expect(page.locator(part)).to_contain_text(MARKUP[:55])
    assert page.locator("img, b, a[href]:not([href^='#'])").count() == 0
    assert page.evaluate("window.ran") is None


def test_several_objectives_show_their_front(page, show, tmp_path):
    run = WrittenRun(tmp_path, fitness="maximize = 'score'\nminimize = 'ms'", baseline={"score": 1, "ms": 9})
    front = {run.attempt(title, m): m for title, m in [("Big", {"score": 3, "ms": 8}), ("Fast", {"score": 2, "ms": 1})]}
    best = run.attempt("Both", {"score": 2.9, "ms": 8})
    gains = (replace(GAIN, score=2.9), replace(GAIN, metric="ms", score=8))
    page.set_viewport_size(PHONE)
    show(run.save(verdict=Verdict(best, gains=gains, confirmed=True, front=front)))
    expect(page.locator("#front-table tbody tr").first).to_contain_text("c4 best")
    assert page.evaluate("document.getElementById('front-chart').data.at(-1).customdata") == [best]
    assert fits_the_window(page)
    expect(page.locator("#front-chart .ytitle")).to_have_text("ms (lower is better)")
    page.mouse.click(*point_at(page, "front", "c3"))
    expect(page.locator("#detail")).to_contain_text("Fast")


def test_the_live_page_follows_the_run_and_keeps_the_readers_place(page, tmp_path):
    run = WrittenRun(tmp_path, baseline=None).save(status="waiting")
    with ui(db=run.db) as url:
        page.goto(url)
        expect(page.locator("#runs .date")).to_have_text(re.compile(r"20\d\d-\d\d-\d\d \d\d:\d\d UTC"))
        WrittenRun(tmp_path, name="later").save()
        expect(page.locator("#runs a")).to_have_text(["later", "demo"])
        page.click("text=demo")
        expect(page.locator("h1")).to_have_text("No gain was shown yet.")
        run.execute(BASELINE, 1.0)
        best = [run.attempt(f"Idea {number}", 1 + number / 100, output="done") for number in range(30)][-1]
        run.save(status="waiting")
        expect(page.locator("#ideas tbody tr")).to_have_count(30)

        page.evaluate("document.querySelector('#lineage-chart [data-title=\"Zoom in\"]').click()")
        page.fill("#idea-filter", "idea")
        expect(page.locator("#ideas tbody tr:visible")).to_have_count(12)
        page.click("#more-ideas")
        page.locator("#ideas >> text=Idea 25").click()
        expect(page.locator("#drawer .log")).to_have_text("done")
        place = """() => [
            Math.round(document.getElementById("idea-filter").getBoundingClientRect().top),
            document.getElementById("idea-filter").value,
            document.getElementById("lineage-chart").layout.yaxis.range,
        ]"""
        before = page.evaluate(place)

        run.attempt("Something else", "exit status 1")
        run.execute("c27", 1.3, output="again")
        run.save(verdict=Verdict(best, gains=(GAIN,), confirmed=True), warnings=("A warning that moves the page.",))
        expect(page.locator("h1")).to_contain_text("The gain is confirmed")
        expect(page.locator("#drawer .log")).to_have_text("again")
        expect(page.locator("#ideas tbody tr:visible")).to_have_count(30)
        assert page.evaluate(place) == before
        assert all(request.startswith(url) for request in page.requests)
    expect(page.locator("#offline")).to_contain_text("The server does not answer")
    page.locator("#ideas >> text=Idea 24").click()
    expect(page.locator("#drawer")).to_have_text("Close i25 cannot be shown, since the server does not answer.")


STEPS = """\
import os, time, model
print("score: 1\\nscore: 2")
wait_for = "held-out" if os.environ.get("EVOLVE_STAGE") else "a" if model.a else "placeholder"
while not os.path.exists("{gate}/" + wait_for):
    time.sleep(0.05)
print("size:", 9 if model.b else 1)
"""
LIMITED = "held_out = 'python -S score.py'\nconstraints = ['size < 5']\n"


def fits_the_window(page):
    return page.evaluate(
        """() => [document.documentElement, ...document.querySelectorAll("section, table, .scroll, #drawer")]
            .every((part) => part.scrollWidth <= part.clientWidth + 1)"""
    )


def test_a_models_run_is_watched_and_understood_on_a_phone(page, on_ray, impatient, tmp_path, db):
    gate, may_answer = tmp_path / "gate", threading.Event()
    task = gated_task(tmp_path / "task", gate, STEPS, ideas="", noise=0, toml=TOML + LIMITED)

    def script(request):
        if request.invents:  # only once, since an idea that is offered again may be tried again on a rival's code
            return model.ideas(*(f"Turn on {name}" for name in "abdefc")) if request.number == 1 else "No more."
        name = request.idea[-1]
        if name == "c":
            may_answer.wait()
        return model.edit("model.py", f"{name} = False", f"{name} = True")

    def row(title):
        return page.locator("#ideas tbody tr", has=page.locator(f"text='{title}'")).first

    page.set_viewport_size(PHONE)
    run, phase = evolve.Run("r", db), page.locator(".phases [aria-current]")
    Store(db, create=True).database.close()
    with (
        model.serve(script, concurrent=True, auditor=model.flagging("+e = True")) as server,
        ThreadPoolExecutor() as threads,
        ui(db=db) as url,
    ):
        options = {"executions": 26, "workers": 2, "model": "scripted", "base_url": server.url}
        launched = threads.submit(evolve.run, task, name="r", db=db, **options)
        try:
            page.goto(url)
            page.click("#runs a")
            waiting = page.locator("#running li", has_text="Turn on a")
            expect(waiting).to_contain_text(re.compile(r"search of c\d+\s+0:\d\d:\d\d, at 2"))
            expect(page.locator("#running li", has_text="Turn on c")).to_contain_text("waits for model scripted")
            expect(phase).to_have_text("search")
            expect(page.locator("#now")).to_contain_text(re.compile(r"time left\s*about .*tokens", re.S))
            expect(page.locator("#curves-chart .scatterlayer .trace")).to_have_count(2)
            assert fits_the_window(page)
            status = run.status()
            (held,) = (each for each in status["running"] if "Turn on a" in each["ideas"])
            assert (status["phase"], held["purpose"], held["curve"]) == ("search", "search", [1, 2])
            assert all(words in commands.evolve("status", "r", "--db", db) for words in ("Phase: search", "Turn on a"))

            may_answer.set()
            expect(row("Turn on c")).not_to_contain_text("waits")
            (gate / "a").touch()
            expect(phase).to_have_text("held-out")
            (gate / "held-out").touch()
            launched.result()
            expect(page.locator("#now-section")).to_be_hidden()
            assert (run.status()["phase"], run.status()["running"]) == ("done", [])

            (gate / "a").unlink()
            launched = threads.submit(run.ablate)
            expect(phase).to_have_text("ablation")
            expect(page.locator("#running")).to_contain_text("ablation of")
        finally:
            may_answer.set()
            for name in ("a", "held-out"):
                (gate / name).touch()
        launched.result()
        expect(page.locator("#now-section")).to_be_hidden()
        expect(page.locator(".waterfall .number")).to_have_text(
            ["10", re.compile(r"\+3\.0"), re.compile(r"\+1\.0"), "14"]
        )

        for name, fate, cause in [
            ("a", "kept", "in the best candidate"),
            ("b", "broke a constraint", "size 9, and the task demands size < 5"),
            ("d", "made it worse", "for its parent"),
            ("e", "flagged", "+e = True"),
            ("f", "crashed", "f is broken"),
        ]:
            page.click(f"#fates [data-fate='{fate}']")
            expect(row(f"Turn on {name}")).to_be_visible()
            expect(row(f"Turn on {name}")).to_contain_text(cause)
        expect(page.locator("#ideas tbody tr:visible")).to_have_count(1)
        row("Turn on f").locator("a[href^='#e']").click()
        expect(page.locator("#drawer .log")).to_contain_text("AssertionError: f is broken")
        assert fits_the_window(page)
        page.go_back()
        expect(page.locator("#drawer")).to_be_hidden()
        page.click("text=All runs")
        expect(page.locator("#runs")).to_contain_text("Gain in score: +4")
        assert fits_the_window(page)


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
    expect(page.locator("#drawer .log")).to_contain_text("end 864")
    expect(page.locator("#drawer .diff .added")).to_have_text("+X += 864")

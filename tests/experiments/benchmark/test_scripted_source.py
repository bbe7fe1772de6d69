import random
from functools import partial

import openai
import pytest

from evolve.core.records import Idea
from evolve.core.snapshot import Snapshot
from evolve.experiments.benchmark.peers import replies
from evolve.experiments.benchmark.peers.drivers.harness import join, split
from evolve.experiments.benchmark.peers.problems import example
from evolve.experiments.benchmark.peers.server import serving
from evolve.experiments.benchmark.peers.source import ScriptedIdeas
from evolve.operators import implement, invent
from evolve.operators.prompting import Briefing
from evolve.task.load import load_task
from evolve.task.starters import starter_ideas
from evolve.task.task import syntax_error


@pytest.fixture(scope="module")
def digits(tmp_path_factory):
    return example("digits", tmp_path_factory.mktemp("work"))


@pytest.fixture
def source(digits):
    return ScriptedIdeas(digits, seed=0)


def build(source, *titles):
    program = source.baseline
    for title in titles:
        program = source.implement(source.ideas[title], program)
    return program


def titles(source, program):
    return {idea.title for idea in source.carried(program)}


def test_the_task_has_neither_starter_ideas_nor_a_held_out_check(digits):
    task = load_task(digits.folder)
    assert (starter_ideas(task), task.spec.fitness.held_out, task.baseline) == ({}, None, digits.baseline)


def test_the_order_follows_the_seed_and_starts_again(digits):
    count = len(digits.ideas)
    twice = ScriptedIdeas(digits, 1).take(2 * count)
    assert (
        twice[:count] == twice[count:] == ScriptedIdeas(digits, 1).take(count) != ScriptedIdeas(digits, 2).take(count)
    )


def test_a_rival_replaces_its_rival_and_spares_its_neighbour(source):
    program = build(source, "Use the whole image", "Double the pixel scale", "Crop to six columns")
    assert titles(source, program) == {"Double the pixel scale", "Crop to six columns"}


def test_a_tuned_rival_is_replaced_too(source):
    program = build(source, "Widen the hidden layer", "Start with larger weights")
    tuned = program.changed({"model.py": program.files["model.py"].replace(b"= 64", b"= 80")})
    narrow = source.implement(source.ideas["Narrow the hidden layer"], tuned)
    assert narrow == build(source, "Start with larger weights", "Narrow the hidden layer")


@pytest.mark.parametrize("name", ["digits", "language-model"])
def test_any_sequence_of_ideas_gives_a_program_that_parses_and_holds_the_last(name, tmp_path):
    source = ScriptedIdeas(example(name, tmp_path), 0)
    program = source.baseline
    for idea in random.Random(0).choices(list(source.ideas.values()), k=150):
        program = source.implement(idea, program)
        assert idea.title in titles(source, program)
        assert syntax_error(source.baseline, program) is None
        assert split(join(program.files)) == program.files


@pytest.mark.parametrize(
    ("respond", "heading", "before_child"),
    [
        (replies.to_openevolve, "# Current Program\n", "=======\n"),
        (replies.to_gepa, "## Current Component\n", "```\n"),
        (replies.to_shinka, "<DIFF>\n# Current program\n", "=======\n"),
        (replies.to_shinka, "# Current program\n", "```python\n"),
    ],
)
def test_a_peer_gets_the_next_idea_that_its_parent_lacks(source, respond, heading, before_child):
    first, second, *_ = source.ideas
    prompt = f"# History\n{join(source.baseline.files)}\n{heading}```\n{join(build(source, first).files)}```"
    child = respond(source, prompt).partition(before_child)[2].removesuffix("\n</DIFF>").removesuffix(">>>>>>> REPLACE")
    assert split(child) == build(source, first, second).files


def test_a_crossover_unites_both_programs(source):
    one, other = (join(build(source, title).files) for title in ("Use ReLU", "Add momentum"))
    reply = replies.to_shinka(source, f"# Current program\n{one}\n# Crossover Inspiration Programs\n{other}")
    assert titles(source, Snapshot(split(reply))) == {"Use ReLU", "Add momentum"}


def test_our_own_prompts_are_answered_over_http_in_a_form_that_we_read(digits, source):
    task, parent = load_task(digits.folder), build(source, "Add momentum")
    briefing = Briefing(task, parent)
    order = implement.EditOrder(
        Idea("i1", "Predict with averaged weights", "", "scripted", "invent"), [], None, None, ""
    )
    prompts = [invent.prompt(briefing, invent.Digest(), invent.IdeaOrder("invent", 4), 9000)]
    prompts.append(implement.prompt(briefing, order, [], 9000))
    with (
        serving(partial(replies.to_evolve, source)) as server,
        openai.OpenAI(base_url=server.url, api_key="-") as client,
    ):
        ideas, edit = (
            client.chat.completions.create(model="m", messages=[{"role": "user", "content": prompt}]).choices[0].message
            for prompt in prompts
        )
    assert [proposal.title for proposal in invent.parse(ideas.content)] == list(source.ideas)[:4]
    assert implement.parse(edit.content, task, parent).after == build(source, "Add momentum", order.idea.title)
    assert (server.calls, server.errors) == (2, 0)

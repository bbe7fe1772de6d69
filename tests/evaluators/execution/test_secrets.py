import pytest
from hypothesis import given
from hypothesis import strategies as st

from evolve.evaluators.execution.capture import Capture, Tail
from evolve.evaluators.execution.secrets import Secrets
from tests.support.sites import FUNCTION, make_site, run

TOKEN = "not-a-real-token"


@pytest.mark.parametrize(
    ("name", "value", "shown"),
    [
        *((name, TOKEN, f"${name}") for name in ("HF_TOKEN", "WANDB_API_KEY", "db_password", "GH_PAT", "APIKEY")),
        ("PLAIN", "ab12cd34ef56ab12cd34ef56", "$PLAIN"),
        ("DATABASE_URL", "postgresql://me:hunter22@db/x", "postgresql://me:$DATABASE_URL@db/x"),
        ("PIN", "4711", "$PIN"),
        ("HF_HOME", "/data/cache-2026/huggingface", "/data/cache-2026/huggingface"),
        ("TOKENIZERS_PARALLELISM", "false", "false"),
        ("MAX_TOKENS", "100000", "100000"),
        ("PYTHONPATH", "src:library", "src:library"),
    ],
)
def test_a_secret_is_known_by_its_name_or_its_value(name, value, shown):
    assert Secrets({name: value}).blank(f"using {value}, score: 0.4711") == f"using {shown}, score: 0.4711"


def test_it_is_blanked_where_a_program_has_escaped_it():
    secrets = Secrets({"KEY": 'a"b/c d'})
    assert secrets.blank(r'{"key": "a\"b/c d"} ?key=a%22b%2Fc%20d') == '{"key": "$KEY"} ?key=$KEY'


@given(st.lists(st.integers(0, 60), max_size=8))
def test_it_is_blanked_however_the_output_is_cut(cuts):
    text, tail = f"not-a {TOKEN}{TOKEN} not-a-real".encode(), Tail()
    capture, edges = Capture(tail, Secrets({"KEY": TOKEN})), [0, *sorted(cuts), len(text)]
    for start, end in zip(edges, edges[1:], strict=False):  # noqa: RUF007
        capture(0, text[start:end])
    capture.finish()
    assert str(tail) == "not-a $KEY$KEY not-a-real"


@pytest.mark.parametrize(
    ("fitness", "code"),
    [
        ({}, "print('feedback:', key); print(key, '= 1'); print('score: 1 for', key); open('kept', 'w').write(key)"),
        ({}, "raise ValueError('x' * 280 + key)"),
        ({"results": "r.json"}, "json.dump({'score': key, key: 1, 'feedback': key}, open('r.json', 'w'))"),
        (FUNCTION, "score = lambda seed: {'score': 1, 'feedback': key}"),
    ],
)
def test_no_part_of_an_outcome_holds_it(tmp_path, fitness, code):
    site = make_site(tmp_path, fitness=fitness | {"keep": "kept"})
    outcome = run(site, f"import json, os\nkey = os.environ['A_KEY']\n{code}", variables={"A_KEY": TOKEN}, keep=True)
    assert "$A_KEY" in repr(outcome)
    assert TOKEN[:5] not in repr(outcome)

"""One name, one thing."""

import re
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_no_two_classes_share_a_name():
    folders = ("evolve", "operators", "evaluators", "store", "experiments")
    files = {file.resolve() for folder in folders for file in (ROOT / folder).rglob("*.py")}
    sources = (file.read_text() for file in files if not file.is_relative_to(ROOT.resolve() / "experiments/tasks"))
    names = Counter(name for source in sources for name in re.findall(r"^class (\w+)", source, re.MULTILINE))
    assert names["Ledger"] == 1
    assert [name for name, count in names.items() if count > 1] == []

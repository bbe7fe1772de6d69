import pytest

from evolve.core.text import decode

WIDE = ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]


@pytest.mark.parametrize(
    "text", ["", "a", "é", "ab", "5 €\r\n", "idea,score\n“naïve” café,1\n", "a" * 300_000 + "é"], ids=len
)
def test_text_of_any_length_is_read_in_each_encoding(text, caplog):
    saved = [(mark + text).encode(name) for name in ("utf-8", *WIDE) for mark in ("", "\ufeff")]
    assert {decode(content) for content in [*saved, text.encode("cp1252")]} == {text}
    assert not caplog.records

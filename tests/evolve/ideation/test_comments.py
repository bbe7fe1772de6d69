import ast
import inspect
import textwrap

import pytest

from evolve.ideation import repeats
from evolve.ideation.comments import without_comments
from evolve.task import starters


def same(path, one, other):
    return without_comments(path, one.encode()) == without_comments(path, other.encode())


@pytest.mark.parametrize(
    ("path", "one", "other"),
    [
        ("a.py", "x = 2\n", "# More room.\nx = 2  # was 1\n\n"),
        ("a.py", "def f():\n    return '#'\n", "## It's f.\ndef f():\n\n  # Why.\n    return '#'  # \"a\n"),
        ("a.py", "x = [\r\n1]\r\n", "x = [  # One.\r\n\r\n1]"),
        ("a.py", "#!/usr/bin/python\nx = f'{y}'\n", "#!/usr/bin/python\n# Hello.\nx = f'{y}'\n"),
        ("a.toml", "x = 'a\\'\n", "# Tuned.\nx = 'a\\' # Why\n"),
        ("a.c", "int f(int a, int b);\n", "/* Adds\n * two. */\nint f(int a, /* and */ int b); // It's f.\n"),
        ("a.cpp", "char c = '\"';\nint n = 1'000;\n", "char c = '\"'; // A \" mark.\nint n = 1'000; // Many.\n"),
        ("a.go", "s := `//`\n", "// Why.\ns := `//` // Slashes.\n"),
        ("a.rs", "fn f<'a>(x: &'a str) {}\n", "// Why.\nfn f<'a>(x: &'a str) {} // It's f.\n"),
        ("A.java", "int x = 1;\n", "/** The x. */\nint x = 1;\n"),
        ("a.ts", "let x = a / b;\nlet y = `${x}`;\n", "// Why.\nlet x = a / b;\nlet y = `${x}`; // Text.\n"),
    ],
)
def test_comments_and_blank_lines_make_no_difference(path, one, other):
    assert same(path, one, other)


@pytest.mark.parametrize(
    ("path", "template", "one", "other"),
    [
        ("a.py", "x = 'a # @'\n", "b", "c"),
        ("a.py", 'x = """a\n@b"""\n', "", "\n"),
        ("a.py", 'x = """a\n# @\n"""\n', "b", "c"),
        ("a.py", 'x = f"{d["#@"]}"\n', "b", "c"),
        ("a.py", '"""@"""\n', "A docstring.", "Another."),
        ("a.py", "if x:\n    y()\n@z()\n", "", "    "),
        ("a.py", "@#!/usr/bin/python\n", "", "\n"),
        ("a.py", "# -*- coding: @ -*-\n", "utf-8", "latin-1"),
        ("a.py", "# cython: boundscheck=@\n", "True", "False"),
        ("a.py", '# /// script\n# dependencies = ["@"]\n# ///\n', "numpy", "torch"),
        ("a.py", "print(len(open(__file__).read()))\n@", "", "# Longer.\n"),
        ("a.py", "# evolve: comments matter\n# @\n", "A", "B"),
        ("a.c", "#pragma omp @\n", "simd", "parallel"),
        ("a.c", 'char *s = "http://@";\n', "a", "b"),
        ("a.c", "#define A \\\n@int x;\n", "", "\n"),
        ("a.c", "// Why @\nint x;\n", "", "\\"),
        ("a.c", "int a@b;\n", "", "/* */"),
        ("a.cpp", 'auto s = R"(\n// @\n)";\n', "A", "B"),
        ("a.go", "@\nfunc f() {}\n", "", "//go:noinline"),
        ("a.go", '// int n = @;\nimport "C"\n', "1", "2"),
        ("a.go", "return /* A@B */ x\n", " ", "\n"),
        ("a.rs", 'let s = "\n// @\n";\n', "A", "B"),
        ("a.rs", "/* A /* B */ // */ let x = @;\n", "1", "2"),
        ("a.js", "let r = /[//]@/;\n", "a", "b"),
        ("a.js", "let s = `${x ? `// @` : y}`;\n", "A", "B"),
        ("a.js", "let p = <p>\n// @\n</p>;\n", "A", "B"),
        ("prompt.md", "# @\n", "Be brief", "Be exact"),
        ("prompt.txt", "One.\n@Two.\n", "", "\n"),
        ("run.sh", "cat <<END\n# @\nEND\n", "A", "B"),
    ],
)
def test_what_only_looks_like_a_comment_or_may_be_read_counts(path, template, one, other):
    assert not same(path, template.replace("@", one), template.replace("@", other))


@pytest.mark.parametrize("module", [repeats, starters, ast, textwrap])
def test_real_python_keeps_its_syntax_tree(module):
    source = inspect.getsource(module)
    bare = without_comments("a.py", source.encode()).replace(b"\0", b"\n")
    assert ast.dump(ast.parse(bare)) == ast.dump(ast.parse(source))

"""Finds each place where a Python file gives a name its meaning, by reading its syntax tree.

It sees what is written out, and so cannot see a name that is put together while the program runs.
"""

import ast
import re
import warnings
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

Scope = tuple[str, ...]  # the names of the functions and classes that something lies in

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_BLOCKS = ("body", "handlers", "cases", "orelse", "finalbody")
_REFLECTION = re.compile(
    r"\b(?:globals|locals|vars|setattr|delattr|patch|__setattr__)\b|(?<!\.)\b(?:exec|eval)\(|__dict__|\.f_[gl]"
)
_MUTATORS = {"append", "extend", "insert", "remove", "pop", "clear", "sort", "reverse", "update", "setdefault", "add"}


class DefinitionSite(NamedTuple):
    key: str  # equal for two sites that mean the same, whatever their comments and layout
    text: str  # its first line, for a message
    line: int


class _Statement(NamedTuple):
    """For a compound statement, all but `node` describe only its header."""

    node: ast.AST
    scope: Scope
    conditions: tuple[str, ...]  # the headers of the statements around it, within its scope
    parts: list[ast.AST]
    header: str
    binds: set[str]

    @property
    def takes_in_others(self) -> bool:
        """With `exec` or `import *`, the top-level names of another file can become this one's."""
        return "*" in self.binds or any(isinstance(part, ast.Name) and part.id == "exec" for part in self.parts)

    def site(self, whole: bool = False) -> DefinitionSite:
        meaning = ast.dump(self.node) if whole else self.header
        lines = (line for line in ast.unparse(self.node).split("\n") if line and not line.startswith("@"))
        return DefinitionSite(
            repr((self.scope, self.conditions, meaning)), next(lines), getattr(self.node, "lineno", 0)
        )


class Module:
    """A file that does not parse is empty."""

    def __init__(self, content: bytes) -> None:
        try:
            with warnings.catch_warnings(action="ignore"):
                self._statements = list(_statements(ast.parse(content).body, (), ()))
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            self._statements = []
        imports = (each for each in self._statements if isinstance(each.node, ast.ImportFrom))
        self.imported = {name for each in imports for name in each.binds}
        self.takes_in_others = any(each.takes_in_others for each in self._statements)
        # Each name that it defines, as `protected` would write it.
        self.names = [".".join((*each.scope, name)) for each in self._statements for name in sorted(each.binds)]

    def defines(self, dotted: str) -> bool:
        return bool(self._homes(dotted))

    def sites(self, dotted: str, original: "Module") -> list[DefinitionSite]:
        """Whatever defines, redefines or alters a name of this file, in order. `original` is the unedited file."""
        homes = original._homes(dotted)
        around = {home[:depth] for home in homes for depth in range(1, len(home) + 1)}
        # The name can also be replaced together with its class or function, or from another file.
        wholesale = (
            each.site()
            for each in self._statements
            if (each.takes_in_others and not each.scope) or any((*each.scope, name) in around for name in each.binds)
        )
        return sorted([*self._sites(dotted, original, homes), *wholesale], key=lambda site: site.line)

    def foreign_sites(self, dotted: str, original: "Module", shares_names: bool) -> list[DefinitionSite]:
        """The same for a name of another file. With `shares_names`, a definition here could take its place."""
        sites = self._sites(dotted, original, {tuple(dotted.split(".")[:-1])} if shares_names else set())
        renamed = f" as {dotted}"  # a plain import only uses the name
        return [site for site in sites if not site.text.startswith("from ") or renamed in site.text]

    def _sites(self, dotted: str, original: "Module", homes: set[Scope]) -> list[DefinitionSite]:
        *outer, name = dotted.split(".")
        scopes = set(homes)
        for each in self._statements:
            node = each.node
            if homes and isinstance(node, ast.Global | ast.Nonlocal) and name in node.names:
                scopes.add(each.scope)
            elif outer and isinstance(node, ast.ClassDef) and outer[-1] in (_chain(base)[-1] for base in node.bases):
                scopes.add((*each.scope, node.name))
        visible = set(scopes)
        if homes and not outer:
            scopes |= original._readers(name)  # a new local variable there would hide the name
            visible = scopes | self._readers(name)
        sites = []
        for each in (each for each in self._statements if name in each.header):
            if name in each.binds and each.scope in scopes:
                sites.append(each.site(whole=getattr(each.node, "name", None) == name))
            elif _alters(each, name, each.scope in visible, is_in_class=bool(outer) and each.scope[:-1] in scopes):
                sites.append(each.site())
        return sites

    def _homes(self, dotted: str) -> set[Scope]:
        """The scope that has the name. For a bare name that the top level lacks, each scope that has it."""
        *outer, name = dotted.split(".")
        binding = {each.scope for each in self._statements if name in each.binds}
        if outer:
            classes = {each.scope[:-1] for each in self._statements if name in _own_attributes(each)}
            return {tuple(outer)} & (binding | classes)
        return {()} if () in binding else binding

    def _readers(self, name: str) -> set[Scope]:
        """The scopes, and those around them, that use the name without having one of their own."""
        mentioning = [each for each in self._statements if name in each.header]
        local = {each.scope for each in mentioning if name in each.binds and each.scope}
        using = (e.scope for e in mentioning if any(isinstance(p, ast.Name) and p.id == name for p in e.parts))
        around = ({scope[:depth] for depth in range(len(scope) + 1)} for scope in using)
        return {scope for scopes in around if not scopes & local for scope in scopes}


module = lru_cache(maxsize=32)(Module)


def _statements(body: list[ast.stmt], scope: Scope, conditions: tuple[str, ...]) -> Iterator[_Statement]:
    for node in body:
        fields = [value for field, value in ast.iter_fields(node) if field not in _BLOCKS]
        heads = [each for value in fields for each in (value if isinstance(value, list) else [value])]
        trees = [each for each in heads if isinstance(each, ast.AST)]
        parts = [node, *(part for tree in trees for part in ast.walk(tree))]
        shown = (ast.unparse(each) if isinstance(each, ast.AST) else str(each) for each in heads)
        header = f"{type(node).__name__} {' '.join(shown)}"
        if isinstance(node, ast.AugAssign):
            header += type(node.op).__name__
        yield _Statement(node, scope, conditions, parts, header, set(_bound(parts)))
        if isinstance(node, _DEFINITIONS):
            inner = (*scope, node.name)
            for parameter in (part for part in parts if isinstance(part, ast.arg)):
                yield _Statement(node, inner, (), [], header, {parameter.arg})
            yield from _statements(node.body, inner, ())
        else:
            for block in _BLOCKS:
                yield from _statements(getattr(node, block, []), scope, (*conditions, f"{block} of {header}"))


def _bound(parts: list[ast.AST]) -> Iterator[str]:
    """The names that a statement binds or deletes. A comprehension's own variables do not leave it."""
    private = {id(node) for part in parts if isinstance(part, ast.comprehension) for node in ast.walk(part.target)}
    for part in parts:
        if isinstance(part, ast.Name) and _is_written(part) and id(part) not in private:
            yield part.id
        elif isinstance(part, ast.alias):
            yield part.asname or part.name.partition(".")[0]
        elif isinstance(part, (*_DEFINITIONS, ast.ExceptHandler, ast.MatchAs, ast.MatchStar)) and part.name:
            yield part.name


def _alters(statement: _Statement, name: str, is_visible: bool, is_in_class: bool) -> bool:
    """Whether it sets the name by reflection or as an attribute, or changes the name's value in place."""
    said = (
        p.value if isinstance(p, ast.Constant) else p.arg
        for p in statement.parts
        if isinstance(p, ast.Constant | ast.keyword)
    )
    if _REFLECTION.search(statement.header) and any(name in _words(str(text)) for text in said):
        return True
    for part in statement.parts:
        is_mutator = isinstance(part, ast.Attribute) and part.attr in _MUTATORS and not _is_written(part)
        if isinstance(part, ast.Attribute | ast.Subscript) and (is_mutator or _is_written(part)):
            root, *attributes = _chain(part.value if is_mutator else part)
            if (root == name and is_visible) or (name in attributes and (is_in_class or root not in ("self", "cls"))):
                return True
    return False


def _own_attributes(statement: _Statement) -> list[str]:
    written = (_chain(part) for part in statement.parts if isinstance(part, ast.Attribute) and _is_written(part))
    return [chain[1] for chain in written if chain[0] == "self"]


def _chain(node: ast.AST) -> list[str]:
    """`a.b[0].c` gives a, b and c. The first is empty if the expression does not start with a name."""
    if isinstance(node, ast.Attribute | ast.Subscript):
        return _chain(node.value) + ([node.attr] if isinstance(node, ast.Attribute) else [])
    return [node.id if isinstance(node, ast.Name) else ""]


def _is_written(node: ast.Name | ast.Attribute | ast.Subscript) -> bool:
    return not isinstance(node.ctx, ast.Load)


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text)

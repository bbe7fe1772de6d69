"""What an evaluator returns, as far as its syntax tree tells: the metrics, the objective and the validity flags."""

import ast
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from evolve.task import validity

Function = ast.FunctionDef | ast.AsyncFunctionDef

COMBINED_SCORE = "combined_score"

_WHOLE_SCORE = re.compile(r"((overall|final|total|composite|combined|weighted|fitness)_)?score|(overall_)?fitness")
_BETTER_LOW = re.compile(r"error|loss|cost|time|seconds|latency|memory|length|distance|penalty|mse|mae|_ms\b")
_CONVERSIONS = {"float", "int"}
_PREDICATES = {"bool", "all", "any", "isinstance", "allclose", "isclose", "array_equal"}
_TEXTS = ("error", "artifacts")


class Value(NamedTuple):
    node: ast.expr
    scope: Function


Report = dict[str, list[Value]]  # one mapping that may be returned, with all that is put under each name


class EvaluatorReturns(NamedTuple):
    metrics: list[str]
    objective: str  # empty where it is not certain
    flags: list[str]  # metrics that are 1 for a valid program and 0 for any other
    doubtful: list[str]  # metrics that are named like a flag, but may be graded, counted or missing


def read_evaluator(trees: list[ast.Module], name: str) -> EvaluatorReturns:
    """`trees` holds the evaluator first, then the modules that it imports. `name` is its function."""
    code = _Code(trees)
    reports = [report for function in code.functions(name)[:1] for report in code.returned(function, ())]
    # A path that returns nothing but constants, or an error and a constant score, reports a failure.
    computed = [report for report in reports if any(_varies(report, key) for key in report if key not in _TEXTS)]
    metrics = list(dict.fromkeys(key for report in computed or reports for key in _numbers(report)))
    objective = _objective(code, computed or reports, metrics)
    if not objective and not computed and any(COMBINED_SCORE in ast.unparse(tree) for tree in trees):
        objective = COMBINED_SCORE
    successes = [report for report in computed if not objective or _varies(report, objective)]
    named = [key for key in metrics if validity.is_flag(key) and key != objective]
    flags = [key for key in named if _is_flag(code, key, successes)]
    return EvaluatorReturns(metrics, objective, flags, [key for key in named if key not in flags])


def _varies(report: Report, key: str) -> bool:
    return any(not isinstance(_bare(value.node), ast.Constant) for value in report.get(key, ()))


def _numbers(report: Report) -> Iterator[str]:
    for key, values in report.items():
        nodes = [value.node for value in values]
        text = all(
            isinstance(node, ast.JoinedStr | ast.Dict | ast.List) or re.match(r"'|str\(", ast.unparse(node))
            for node in nodes
        )
        if not text and key != "artifacts" and key.isprintable():
            yield key


def _objective(code: "_Code", reports: list[Report], metrics: list[str]) -> str:
    if COMBINED_SCORE in metrics:
        return COMBINED_SCORE
    whole = [key for key in metrics if _WHOLE_SCORE.fullmatch(key.lower())]
    graded = [key for key in metrics if not validity.is_flag(key) and any(_varies(r, key) for r in reports)]
    if not whole and len(graded) == 1 and not _BETTER_LOW.search(graded[0].lower()):
        return graded[0]
    # Of several scores, the one that is computed from all the others is the whole.
    inputs = {key: code.inputs(value for report in reports for value in report.get(key, ())) for key in whole}
    tops = [key for key in whole if all(inputs[other] < inputs[key] for other in whole if other != key)]
    return tops[0] if len(tops) == 1 else ""


def _is_flag(code: "_Code", key: str, successes: list[Report]) -> bool:
    """A constraint's metric must be there on every successful path, or else that execution fails."""
    if any(key not in report and "error" not in report for report in successes):
        return False
    values = [value for report in successes for value in report.get(key, ())]
    can_hold = any(getattr(_bare(value.node), "value", 1) != 0 for value in values)
    return can_hold and (key.lower().startswith(("is_", "all_")) or all(code.is_binary(v, ()) for v in values))


def _bare(node: ast.expr) -> ast.expr:
    """The expression inside conversions such as `float(x)`."""
    while isinstance(node, ast.Call) and _called(node) in _CONVERSIONS and len(node.args) == 1:
        node = node.args[0]
    return node


def _called(call: ast.Call) -> str:
    return str(getattr(call.func, "id", None) or getattr(call.func, "attr", ""))


def _statements(node: ast.AST) -> Iterator[ast.stmt]:
    """A function's own statements, without those of inner functions and of the handlers of errors."""
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, Function | ast.ClassDef | ast.ExceptHandler | ast.expr):
            if isinstance(child, ast.stmt):
                yield child
            yield from _statements(child)


def _assignments(scope: Function) -> Iterator[tuple[ast.expr, ast.expr]]:
    """Each target with its value. `a, b = f()` counts as `a = f()[0]` and `b = f()[1]`, and `a += b` as `a = a + b`."""
    for statement in _statements(scope):
        if isinstance(statement, ast.AugAssign):
            yield statement.target, ast.BinOp(statement.target, statement.op, statement.value)
        elif isinstance(statement, ast.Assign | ast.AnnAssign) and (value := statement.value):
            for target in statement.targets if isinstance(statement, ast.Assign) else [statement.target]:
                if not isinstance(target, ast.Tuple):
                    yield target, value
                elif isinstance(value, ast.Tuple):
                    yield from zip(target.elts, value.elts, strict=False)
                else:
                    yield from ((part, ast.Subscript(value, ast.Constant(n))) for n, part in enumerate(target.elts))


def _joined(reports: Iterable[Report]) -> Report:
    joined: Report = {}
    for report in reports:
        for key, values in report.items():
            joined[key] = [*joined.get(key, ()), *values]
    return joined


Trail = tuple[object, ...]  # the functions and variables that are being followed, so that no cycle is followed twice


class _Code:
    """Follows a value back through variables and through the evaluator's own functions."""

    def __init__(self, trees: list[ast.Module]) -> None:
        tops = [node for tree in trees for node in tree.body]
        every = dict.fromkeys([*tops, *(node for tree in trees for node in ast.walk(tree))])
        self._functions = [node for node in every if isinstance(node, Function)]

    def functions(self, name: str) -> list[Function]:
        return [function for function in self._functions if function.name == name]

    def returned(self, function: Function, trail: Trail) -> list[Report]:
        values = (Value(node, function) for node in self._results(function))
        return [report for value in values for report in self._reports(value, (*trail, function)) if report]

    def inputs(self, values: Iterable[Value]) -> set[str]:
        """The variables that these values are computed from, within their own functions."""
        found: set[str] = set()
        pending = list(values)
        while pending:
            node, scope = pending.pop()
            names = {name.id for name in ast.walk(node) if isinstance(name, ast.Name)} - found
            found |= names
            pending += [Value(source, scope) for name in names for source in self._assigned(name, scope)]
        return found

    def is_binary(self, value: Value, trail: Trail) -> bool:
        node, scope = _bare(value.node), value.scope
        match node:
            case ast.Constant():
                return node.value in (0, 1)
            case ast.Compare() | ast.UnaryOp(op=ast.Not()):
                return True
            case ast.Call() if _called(node) in _PREDICATES:
                return True
            case ast.Name() if (scope, node.id) in trail or self._is_gate(node.id, scope):
                return True
        sources, trail = self._sources(Value(node, scope), trail)
        return bool(sources) and all(self.is_binary(source, trail) for source in sources)

    def _is_gate(self, name: str, scope: Function) -> bool:
        """Whether the evaluator itself treats the variable as yes or no, though its source cannot be followed."""
        if any(isinstance(_bare(source), ast.BinOp) for source in self._assigned(name, scope)):
            return False
        for branch in ast.walk(scope):
            if isinstance(branch, ast.If | ast.IfExp):
                test = ast.unparse(branch.test)
                if test in (name, f"not {name}") and re.search(r"valid$|feasible$|^is_|^ok$", name):
                    return True
                first = branch.body[0] if isinstance(branch, ast.If) else branch.body
                if re.fullmatch(rf"{name} (<|!=) 1(\.0)?", test) and re.fullmatch(
                    r"(\w+ = )?0(\.0)?", ast.unparse(first)
                ):
                    return True
        return False

    def _reports(self, value: Value, trail: Trail) -> list[Report]:
        node, scope = value
        match node:
            case ast.Dict():
                pairs = zip(node.keys, node.values, strict=True)
                return [self._mapping([(key and getattr(key, "value", ""), v) for key, v in pairs], scope, trail)]
            case ast.BinOp(op=ast.BitOr()):
                return [self._mapping([(None, node.left), (None, node.right)], scope, trail)]
            case ast.Attribute(attr="metrics"):
                return self._reports(Value(node.value, scope), trail)
            case ast.Call() if not self._callees(node, trail):
                keywords = [(keyword.arg, keyword.value) for keyword in node.keywords]
                if _called(node) == "dict":
                    return [self._mapping([*((None, argument) for argument in node.args), *keywords], scope, trail)]
                # A wrapper, such as EvaluationResult(metrics) or asyncio.run(...), passes its first argument on.
                inner = [*(argument for name, argument in keywords if name == "metrics"), *node.args]
                return self._reports(Value(inner[0], scope), trail) if inner else []
        sources, further = self._sources(value, trail)
        reports = [report for source in sources for report in self._reports(source, further)]
        if isinstance(node, ast.Name) and sources:
            added = self._mapping(list(self._additions(node.id, scope)), scope, further)
            return [_joined([report, added]) for report in reports or [{}]]
        return reports

    def _mapping(self, pairs: list[tuple[object, ast.expr]], scope: Function, trail: Trail) -> Report:
        """A pair whose key is `None` is another mapping, merged in."""
        parts: list[Report] = []
        for key, node in pairs:
            if key is None:
                parts += self._reports(Value(node, scope), trail)
            elif key and isinstance(key, str):
                parts.append({key: [Value(node, scope)]})
        return _joined(parts)

    def _additions(self, name: str, scope: Function) -> Iterator[tuple[object, ast.expr]]:
        """What `name[key] = value` and `name.update(...)` put into a mapping."""
        for target, source in _assignments(scope):
            if isinstance(target, ast.Subscript) and ast.unparse(target.value) == name:
                yield target.slice.value if isinstance(target.slice, ast.Constant) else "", source
        for statement in _statements(scope):
            call = statement.value if isinstance(statement, ast.Expr) else None
            if isinstance(call, ast.Call) and ast.unparse(call.func) == f"{name}.update":
                yield from ((None, argument) for argument in call.args)
                yield from ((keyword.arg, keyword.value) for keyword in call.keywords)

    def _sources(self, value: Value, trail: Trail) -> tuple[list[Value], Trail]:
        """The expressions that a value may come from, one step back, and the trail that leads to them."""
        node, scope = value
        match node:
            case ast.Await():
                return [Value(node.value, scope)], trail
            case ast.IfExp():
                return [Value(node.body, scope), Value(node.orelse, scope)], trail
            case ast.BoolOp():
                return [Value(part, scope) for part in node.values], trail
            case ast.Name() if (scope, node.id) not in trail:
                return [Value(source, scope) for source in self._assigned(node.id, scope)], (*trail, (scope, node.id))
            case ast.Call():
                callees = self._callees(node, trail)
                return [Value(result, f) for f in callees for result in self._results(f)], (*trail, *callees)
            case ast.Subscript(value=ast.Call(), slice=ast.Constant(value=int(place))):
                results, trail = self._sources(Value(node.value, scope), trail)
                parts = ((getattr(result.node, "elts", ()), result.scope) for result in results)
                return [Value(items[place], inner) for items, inner in parts if place < len(items)], trail
        return [], trail

    def _callees(self, call: ast.Call, trail: Trail) -> list[Function]:
        return [function for function in self.functions(_called(call)) if function not in trail][:1]

    def _assigned(self, name: str, scope: Function) -> list[ast.expr]:
        return [source for target, source in _assignments(scope) if getattr(target, "id", None) == name]

    def _results(self, function: Function) -> list[ast.expr]:
        return [node.value for node in _statements(function) if isinstance(node, ast.Return) and node.value]

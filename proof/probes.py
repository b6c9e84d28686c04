"""Puts probes into the functions of a Python file. They report to `probe_log`, and change no result.

Each kind of probe stands for a kind of mistake, which stays hidden until a certain input occurs. For example,
`a | b` and `b | a` are the same until both have one key, and `x[0]` is `x[-1]` until `x` holds two things.
"""

import ast
import builtins
from typing import Any

from .probe_log import Watch

REACHED = "reached"
_ORDERS: dict[type[ast.cmpop], str] = {ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"}
_TIDYING_METHODS = ("lower", "upper", "strip", "lstrip", "rstrip", "removeprefix", "removesuffix")
_NO_PARAMETERS = ast.arguments(posonlyargs=[], args=[], kwonlyargs=[], kw_defaults=[], defaults=[])


def probed(file: str, source: str, log: str) -> tuple[str, list[str]]:
    """Return the source with probes that write to `log`, and the places of its blocks.

    A block that never runs cannot say so, and therefore the caller needs to know of it.
    """
    prober = _Prober(file, source)
    tree = prober.visit(ast.parse(source))
    start = ast.parse(f"import {Watch.__module__} as _probes; _watch = _probes.Watch({log!r})").body
    future = [each for each in tree.body if isinstance(each, ast.ImportFrom) and each.module == "__future__"]
    at = tree.body.index(future[-1]) + 1 if future else 0
    tree.body[at:at] = start
    return ast.unparse(ast.fix_missing_locations(tree)), prober.blocks


class _Prober(ast.NodeTransformer):
    def __init__(self, file: str, source: str) -> None:
        self._file, self._lines = file, source.encode().splitlines()
        self._is_in_function = self._is_in_loop = False
        self.blocks: list[str] = []

    def visit(self, node: ast.AST) -> Any:
        """Add probes only inside functions.

        Outside there are declarations, which libraries such as msgspec read.
        """
        is_probed = self._is_in_function or isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
        return super().visit(node) if is_probed else self.generic_visit(node)

    def _place(self, node: ast.expr | ast.stmt | ast.pattern | ast.ExceptHandler) -> str:
        end = node.end_col_offset if node.end_lineno == node.lineno else None
        return f"{self._file}:{node.lineno}: {self._lines[node.lineno - 1][node.col_offset : end].decode()}"

    def _call(self, probe: str, about: ast.expr, *arguments: ast.expr) -> ast.Call:
        method = ast.Attribute(ast.Name("_watch"), probe)
        return ast.copy_location(ast.Call(method, [ast.Constant(self._place(about)), *arguments], []), about)

    def _block(
        self, node: ast.stmt | ast.pattern | ast.ExceptHandler, body: list[ast.stmt]
    ) -> list[ast.stmt]:
        self.blocks.append(place := self._place(node))
        return [*ast.parse(f"_watch.note({place!r}, {REACHED!r})").body, *body]

    def _condition(self, test: ast.expr) -> ast.expr:
        """Probe each smallest part of a condition."""
        match test:
            case ast.Constant():
                return test
            case ast.BoolOp(operator, values):
                return ast.copy_location(ast.BoolOp(operator, [self._condition(v) for v in values]), test)
            case ast.UnaryOp(ast.Not(), operand):
                return ast.copy_location(ast.UnaryOp(ast.Not(), self._condition(operand)), test)
            case ast.Call(ast.Attribute(ast.Name("_watch"), "condition" | "repeated")):
                return test
        if self._is_in_loop:
            return self._call("repeated", test, test, ast.Name("_last_values"))
        return self._call("condition", test, test)

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> ast.AST:
        outside = self._is_in_function, self._is_in_loop
        self._is_in_function, self._is_in_loop = True, False
        has_code = not all(isinstance(getattr(each, "value", None), ast.Constant) for each in node.body)
        node.body = [self.visit(each) for each in node.body]
        if has_code:
            node.body = self._block(node, [*ast.parse("_last_values = {}").body, *node.body])
        self._is_in_function, self._is_in_loop = outside
        return node

    visit_AsyncFunctionDef = visit_FunctionDef

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> ast.AST:
        self.generic_visit(node)
        node.body = self._block(node, node.body)
        return node

    def visit_Match(self, node: ast.Match) -> ast.AST:
        """Probe each case. Each alternative of `case A | B` becomes a case of its own."""
        self.generic_visit(node)
        node.cases = [
            ast.match_case(each, case.guard and self._condition(case.guard), self._block(each, case.body))
            for case in node.cases
            for each in (case.pattern.patterns if isinstance(case.pattern, ast.MatchOr) else [case.pattern])
        ]
        return node

    def visit_If(self, node: ast.If | ast.IfExp) -> ast.AST:
        self.generic_visit(node)
        node.test = self._condition(node.test)
        return node

    visit_IfExp = visit_If

    def _visit_loop(self, node: ast.For | ast.AsyncFor | ast.While) -> None:
        was_in_loop, self._is_in_loop = self._is_in_loop, True
        self.generic_visit(node)
        self._is_in_loop = was_in_loop

    def visit_While(self, node: ast.While) -> ast.AST:
        self._visit_loop(node)
        node.test = self._condition(node.test)
        return node

    def visit_AsyncFor(self, node: ast.AsyncFor) -> ast.AST:
        self._visit_loop(node)
        return node

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        """Probe all operands but the last, which may be a plain value, as in `name or "default"`."""
        self.generic_visit(node)
        if isinstance(node.op, ast.Or) and _is_variable(fallback := node.values[1]):
            later = ast.Lambda(_NO_PARAMETERS, fallback)
            node.values[0] = self._call("preferred", node.values[0], node.values[0], later)
        node.values[:-1] = map(self._condition, node.values[:-1])
        return node

    def visit_For(self, node: ast.For) -> ast.AST:
        self._visit_loop(node)
        node.iter = self._call("loop", node.iter, node.iter)
        return node

    def visit_comprehension(self, node: ast.comprehension) -> ast.AST:
        self.generic_visit(node)
        node.ifs = [self._condition(each) for each in node.ifs]
        node.iter = node.iter if node.is_async else self._call("loop", node.iter, node.iter)
        return node

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        match node.ops, node.comparators:
            case [ast.Is() | ast.IsNot()], [ast.Constant(None)]:
                node.left = self._call("optional", node.left, node.left)
            case [order], [right] if type(order) in _ORDERS:
                return self._call("order", node, node.left, ast.Constant(_ORDERS[type(order)]), right)
            case [ast.In() | ast.NotIn() as test], [members] if _is_fixed(members):
                call = self._call("member", node, node.left, members)
                return (
                    call
                    if isinstance(test, ast.In)
                    else ast.copy_location(ast.UnaryOp(ast.Not(), call), node)
                )
        return node

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        self.generic_visit(node)
        if ast.unparse(node.slice) in ("0", "-1"):
            node.value = self._call("end", node, node.value)
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if node.keywords or any(isinstance(each, ast.Starred) for each in node.args):
            return node
        match node.func, node.args:
            case ast.Name("isinstance"), [value, kinds]:
                return self._call("instance", node, value, kinds)
            case ast.Name("max" | "min"), [_, _, *_]:
                return self._call("extreme", node, node.func, *node.args)
            case ast.Attribute(ast.Constant(), "join"), [pieces]:
                node.args = [self._call("loop", node, pieces)]
            case ast.Attribute(text, name), _ if name in _TIDYING_METHODS:
                return self._call("tidied", node, text, ast.Constant(name), *node.args)
            case ast.Name(name) | ast.Attribute(_, name), [value] if not hasattr(builtins, name):
                return self._call("converted", node, node.func, value)
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        """Probe `a + b`, and `a | b` unless one side is a literal.

        Such a literal mostly adds a key that cannot be there already.
        """
        self.generic_visit(node)
        has_literal = isinstance(node.left, ast.Dict) or isinstance(node.right, ast.Dict)
        if isinstance(node.op, ast.BitOr) and not has_literal:
            return self._call("merge", node, node.left, node.right)
        if isinstance(node.op, ast.Add):
            return self._call("joined", node, node.left, node.right)
        return node


def _is_variable(node: ast.expr) -> bool:
    """Say whether this is `a` or `a.b.c`, which a probe can read without changing anything."""
    return _is_variable(node.value) if isinstance(node, ast.Attribute) else isinstance(node, ast.Name)


def _is_fixed(members: ast.expr) -> bool:
    """Say whether a collection is written in the code, as a literal or under a constant's name."""
    if isinstance(members, ast.Tuple | ast.Set):
        return all(isinstance(each, ast.Constant) for each in members.elts)
    return isinstance(members, ast.Name) and members.id.isupper()

"""Lists the small mechanical changes that can be made to a Python file, and applies them."""

import ast
from collections.abc import Iterable, Iterator
from copy import copy
from typing import NamedTuple

_OPPOSITES: list[tuple[type[ast.cmpop], type[ast.cmpop]]] = [
    (ast.Eq, ast.NotEq),
    (ast.Is, ast.IsNot),
    (ast.In, ast.NotIn),
    (ast.Lt, ast.LtE),
    (ast.Gt, ast.GtE),
]
OTHER_COMPARISON = dict(_OPPOSITES) | {second: first for first, second in _OPPOSITES}
DECLARATIONS = ("annotation", "returns", "decorator_list", "bases")
FOR_THE_READER = ("log.", "say(", "print(", "TypeVar(", "__all__")


class Mutation(NamedTuple):
    kind: str
    old: ast.stmt | ast.expr
    new: ast.AST
    statement: ast.stmt
    at_import: bool


def applied(tree: ast.Module, chosen: Iterable[Mutation]) -> str:
    """Return the source of a tree with these mutations. The tree itself is not changed."""
    replacements: dict[ast.AST, ast.AST] = {each.old: each.new for each in chosen}

    def changed(node: ast.AST) -> ast.AST:
        # A replacement may hold the node that it replaces, as `not x` holds `x`, so each is used once.
        node = copy(replacements.pop(node, node))
        for name, value in ast.iter_fields(node):
            if isinstance(value, list):
                setattr(node, name, [changed(each) if isinstance(each, ast.AST) else each for each in value])
            elif isinstance(value, ast.AST):
                setattr(node, name, changed(value))
        return node

    return ast.unparse(changed(tree))


def mutations(tree: ast.Module) -> Iterator[Mutation]:
    for statement in tree.body:
        yield from _below(statement, statement, at_import=True)


def _below(node: ast.AST, statement: ast.stmt, at_import: bool) -> Iterator[Mutation]:
    if _is_prose_or_typing(node):
        return
    statement = node if isinstance(node, ast.stmt) else statement
    for kind, old, new in _changes(node):
        yield Mutation(kind, old, new, statement, at_import)
    for name, value in ast.iter_fields(node):
        if name in DECLARATIONS or (name == "keywords" and isinstance(node, ast.ClassDef)):
            continue
        runs_later = name == "body" and isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
        for child in value if isinstance(value, list) else [value]:
            if isinstance(child, ast.AST):
                yield from _below(child, statement, at_import and not runs_later)


def _is_prose_or_typing(node: ast.AST) -> bool:
    match node:
        case ast.Expr(ast.Constant()) | ast.If(ast.Name("TYPE_CHECKING")):
            return True
        case ast.AnnAssign(annotation=ast.Name("TypeAlias")):
            return True
        case ast.Constant(str(text)):
            return " " in text
        case ast.JoinedStr(parts):
            return any(map(_is_prose_or_typing, parts))
        case ast.Expr() | ast.Call() | ast.Assign():
            return ast.unparse(node).startswith(FOR_THE_READER)
    return False


def _changes(node: ast.AST) -> Iterator[tuple[str, ast.stmt | ast.expr, ast.AST]]:
    match node:
        case ast.Compare(left, [first, *others], rights):
            yield "comparison", node, ast.Compare(left, [OTHER_COMPARISON[type(first)](), *others], rights)
        case ast.BoolOp(operator, values):
            yield (
                "boolean",
                node,
                ast.BoolOp(ast.Or() if isinstance(operator, ast.And) else ast.And(), values),
            )
        case ast.Constant(bool(flag)):
            yield "constant", node, ast.Constant(not flag)
        case ast.Constant(int(number) | float(number)):
            yield "constant", node, ast.Constant(number + 1)
        case ast.Constant(str(text)):
            yield "constant", node, ast.Constant(f"{text}X")
        case ast.Constant(bytes(data)):
            yield "constant", node, ast.Constant(data + b"X")
        # A comparison has its own change.
        case ast.If(test) | ast.IfExp(test) | ast.While(test) | ast.comprehension(ifs=[test]):
            if not isinstance(test, ast.Compare | ast.Constant):
                yield "negation", test, ast.UnaryOp(ast.Not(), test)
        # Deleting a name's first assignment would only raise NameError.
        case ast.Expr() | ast.AugAssign() | ast.Raise() | ast.Break() | ast.Continue() | ast.Delete():
            yield "deletion", node, ast.Pass()
        case ast.Assign([ast.Subscript()]) | ast.Return(None):
            yield "deletion", node, ast.Pass()
        case ast.Return(value) if not isinstance(value, ast.Constant):
            yield "return", node, ast.Return(ast.Constant(None))

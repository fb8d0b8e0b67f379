"""Finds a function's qualified name on CPython 3.10, whose code objects do not have it."""

import functools
import symtable
import tokenize
from collections.abc import Iterator
from types import CodeType

_UNNAMED = ("lambda", "genexpr", "listcomp", "setcomp", "dictcomp")


def qualified_name(code: CodeType) -> str:
    # The code's first line is that of its first decorator, which may lie before its `def`.
    later = [
        (line, qualified)
        for line, qualified in _definitions(code.co_filename).get(code.co_name.strip("<>"), ())
        if line >= code.co_firstlineno
    ]
    return min(later)[1] + code.co_name if later else code.co_name


@functools.lru_cache(maxsize=64)
def _definitions(path: str) -> dict[str, list[tuple[int, str]]]:
    """For each name in the file: the lines that define it, and what comes before it there."""
    found: dict[str, list[tuple[int, str]]] = {}
    try:
        with tokenize.open(path) as file:
            table = symtable.symtable(file.read(), path, "exec")
    except (OSError, SyntaxError, ValueError):
        return found
    for name, line, prefix in _scopes(table, ""):
        found.setdefault(name, []).append((line, prefix))
    return found


def _scopes(table: symtable.SymbolTable, prefix: str) -> Iterator[tuple[str, int, str]]:
    for child in table.get_children():
        name = child.get_name()
        yield name, child.get_lineno(), prefix
        shown = f"<{name}>" if name in _UNNAMED else name
        has_locals = child.get_type() == "function" and (shown == name or name == "lambda")
        yield from _scopes(child, f"{prefix}{shown}.{'<locals>.' * has_locals}")

"""Reads back a file that `report --format json` wrote, in this release or an earlier one."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypedDict

from pyittbind._errors import Error
from pyittbind.trace._analysis.report import Report
from pyittbind.trace._analysis.task_rows import FIGURES, figure_of
from pyittbind.trace._kinds.base import Row
from pyittbind.trace._read.chrome import is_chrome_trace
from pyittbind.trace._read.selection import Selection, condition

_NAMING_KEYS = ("kind", "domain", "name")


def is_saved_report(path: Path) -> bool:
    """Goes by the name or the content. A pipe, as the shell's `<(...)` gives, can only be one."""
    if not path.is_file():
        return path.is_fifo()
    with path.open("rb") as file:
        start = file.read(256)
    text = start.decode(json.detect_encoding(start), "replace")
    is_json = path.suffix.lower() == ".json" or text.lstrip().startswith("{")
    return is_json and not is_chrome_trace(path)


def read_saved_report(
    path: Path,
    metric: str,
    domains: Iterable[str] | None = None,
    names: Iterable[str] | None = None,
) -> Report:
    """Returns the parts that `diff` uses, with the selected tasks."""
    selection = Selection(condition(domains), condition(names))
    try:
        saved = _parsed(path.read_bytes())
        report = _checked_facts(saved)
        if "imbalance" in saved:
            raise Error(f"{path} was written with --by; save the report without it")
        if any("value" in row for row in report["tasks"]):
            raise Error(f"{path} was written with --by-arg; save the report without it")
        rows = _checked_tasks(report["tasks"], figure_of(metric))
    except ValueError as error:
        raise Error(
            f"{path} is not a file that `pyittbind report --format json` wrote: {error}"
        ) from None
    if missing := max(report.get("count", 0) - sum(row["count"] for row in rows), 0):
        report["warnings"].append(
            f"its rows leave out {missing:,} of its tasks, as --top does; those cannot be compared"
        )
    return report | {"tasks": [row for row in rows if selection.keeps(row["domain"], row["name"])]}


def _parsed(data: bytes) -> Any:
    try:
        return json.loads(data)
    except json.JSONDecodeError as error:
        if not error.doc.strip():
            raise ValueError("it is empty") from None
        problem = error.msg if error.doc[error.pos :].strip() else "the text ends too early"
        place = f"line {error.lineno}, column {error.colno}"
        raise ValueError(f"{place}: {problem.removesuffix(' at')}") from None
    except UnicodeDecodeError as error:
        lines = error.object[: error.start].decode(error.encoding, "replace").split("\n")
        place = f"line {len(lines)}, column {len(lines[-1]) + 1}"
        raise ValueError(f"{place}: this is not {error.encoding}; save the file as UTF-8") from None
    except RecursionError:
        raise ValueError("its lists or objects are nested too deeply") from None


class _Named(TypedDict):
    name: str


class _Host(TypedDict, total=False):
    host: str


class _Process(_Host):
    ring_start_ns: int | None


class _Optional(TypedDict, total=False):
    count: int
    samples_failed: int
    start_ns: float
    end_ns: float


class _Facts(_Optional):
    tasks: list[dict[str, Any]]
    unfinished: int
    open_tasks: list[_Named]
    processes: list[_Process]
    began_before_window: int
    cuts: list[_Named]
    warnings: list[str]


def _checked_facts(saved: Any) -> Report:
    import msgspec  # Importing it at the top would slow every command.

    try:
        return dict(msgspec.convert(saved, _Facts, strict=False))
    except msgspec.ValidationError as error:
        raise ValueError(error) from None


def _checked_tasks(saved: list[Row], figure: str) -> list[Row]:
    rows: list[Row] = []
    numbers: dict[tuple[str, ...], int] = {}
    for number, row in enumerate(saved, 1):
        try:
            rows.append(_checked_task(row, figure))
            first = numbers.setdefault(tuple(rows[-1][key] for key in _NAMING_KEYS), number)
            if first != number:
                raise ValueError(f"row {first} is the same task")
        except ValueError as error:
            name = f" ({_spelled(row['name'])})" if "name" in row else ""
            raise ValueError(f'row {number} of "tasks"{name}: {error}') from None
    return rows


def _checked_task(row: Row, figure: str) -> Row:
    for key in (*_NAMING_KEYS, "count", figure):
        if key not in row:
            raise ValueError(f'it lacks the key "{key}"')
    for key in _NAMING_KEYS:
        if not isinstance(row[key], str):
            raise ValueError(f'"{key}" must be a text, not {_spelled(row[key])}')
    # A script may have kept only the figures that it needs, or written them as 1.0 or "1".
    checked = {key: row[key] for key in _NAMING_KEYS} | dict.fromkeys(FIGURES, 0)
    for key in filter(row.__contains__, FIGURES):
        try:
            checked[key] = int(row[key])
        except (ValueError, TypeError, OverflowError):
            checked[key] = -1
        if isinstance(row[key], bool) or not 0 <= checked[key] < 2**64:
            raise ValueError(f'"{key}" must be a number from 0 to 2^64, not {_spelled(row[key])}')
    return checked


def _spelled(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 80 else f"{text[:77]}..."

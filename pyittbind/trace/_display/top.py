"""Shows what `top` has found, with the threads that are at the same place folded into one row."""

import collections
import itertools
import re
import statistics
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from pyittbind._text import printable
from pyittbind.trace._display.tables import cell, duration
from pyittbind.trace._kinds.base import Row

if TYPE_CHECKING:
    from rich.console import Console, ConsoleOptions, RenderResult

# A line is made of texts, each with its style.
_Line = list[tuple[str, str]]

_STATE_STYLES = {"alive": "green", "killed": "bold red", "ended": "dim", "unknown": "yellow"}
_SAMPLED = {"running": "running", "gil_wait": "waiting for the GIL", "blocked": "blocked"}
# How many open tasks, and how many frames, a row shows. A screen gets the first that fits.
_DETAILS = (24, 12, 8, 6, 4, 3, 2, 1)
_LEAST_SPACED_DETAIL = 4
# A thread that has been silent for this long is not folded with those that only pass by its place.
_STUCK_NS = 3 * 10**9
_MOST_RUNS = 6
_MOST_WARNINGS_ON_SCREEN = 3
_NUMBER = re.compile(r"\d+")


class TopView:
    """With a `height`, it is shortened to that many lines, and no line is wrapped."""

    def __init__(self, picture: dict[str, Any], height: int | None = None, hint: str = "") -> None:
        self._picture, self._height, self._hint = picture, height, hint
        self._several_hosts = len({row["host"] for row in picture["processes"]}) > 1

    def __rich_console__(self, console: "Console", options: "ConsoleOptions") -> "RenderResult":
        from rich.text import Text

        for line in self._lines(options.max_width):
            parts = ((printable(text), style) for text, style in line)
            yield Text.assemble(*parts, no_wrap=self._height is not None, overflow="ellipsis")

    def _lines(self, width: int) -> list[_Line]:
        warnings = [[(f"warning: {one}", "yellow")] for one in self._picture["warnings"]]
        groups = _folded(self._picture["threads"])
        if self._height is None:
            rows = (self._row(group, None, width) for group in groups)
            return [self._headline(), *warnings, *itertools.chain.from_iterable(rows)]
        lines = [self._headline(), *warnings[:_MOST_WARNINGS_ON_SCREEN]]
        room = self._height - len(lines)
        for detail in _DETAILS:
            shown = [self._row(group, detail, width) for group in groups[: max(room, 0)]]
            if sum(map(len, shown)) <= room:
                break
        else:
            ends = itertools.accumulate(map(len, shown))
            shown = shown[: max(sum(end < room for end in ends), 1)]
        lines += itertools.chain.from_iterable(shown)
        if hidden := len(groups) - len(shown):
            lines[self._height - 1 :] = []
            lines.append([(f"{hidden:,} more row{'s' * (hidden > 1)}; --once prints all", "dim")])
        return lines[: self._height]

    def _headline(self) -> _Line:
        states = collections.Counter(row["state"] for row in self._picture["processes"])
        total = states.total()
        line = [(f"{total:,} {'process' if total == 1 else 'processes'}", "bold")]
        for state, style in _STATE_STYLES.items():
            if states[state]:
                line += [
                    (", " if len(line) > 1 else ": ", ""),
                    (f"{states[state]:,} {state}", style),
                ]
        return [*line, (f"  {self._hint}", "dim")]

    def _row(self, group: list[Row], detail: int | None, width: int) -> list[_Line]:
        first, state = group[0], _state(group[0])
        who = self._who(group)
        facts = [f"silent {_span([row['silent_ns'] for row in group])}"]
        if rates := [
            row["steps_per_second"] for row in group if row["steps_per_second"] is not None
        ]:
            rate = statistics.median(rates)
            facts.insert(0, f"{rate:,.0f} steps/s" if rate >= 100 else f"{rate:.3g} steps/s")
        if len(sampled := {row["sampled_state"] for row in group}) == 1 and None not in sampled:
            facts.append(_SAMPLED.get(first["sampled_state"], ""))
        said = [(f"  {state}", _STATE_STYLES[state]), (f", {', '.join(facts)}", "")]
        fits = len(who) + sum(len(text) for text, _ in said) <= width
        heading = [[(who, "bold"), *said]] if fits else [[(who, "bold")], said]
        spacing: list[_Line] = [[]] if detail is None or detail >= _LEAST_SPACED_DETAIL else []
        return [*spacing, *heading, *_task_lines(group, detail), *_stack_lines(first, detail)]

    def _who(self, group: list[Row]) -> str:
        first = group[0]
        processes = {(row["host"], row["pid"]) for row in group}
        words = []
        if first["rank"] is not None:
            ranks = {row["rank"] for row in group}
            words.append(f"{'ranks' if len(ranks) > 1 else 'rank'} {_runs(sorted(ranks))}")
            if len(processes) > len(ranks):
                words.append(f"({len(processes):,} processes)")
            elif len(ranks) > _MOST_RUNS:
                words.append(f"({len(ranks):,})")
        elif len(processes) > 1:
            words.append(f"{len(processes):,} processes")
        if len(processes) == 1:
            words.append(f"pid {first['pid']}" + f" on {first['host']}" * self._several_hosts)
        names, name = set(map(_name, group)), _name(first)
        if name or (len(group) == 1 and first["tid"] != first["pid"]):
            words.append(
                _NUMBER.sub("*", name) if len(names) > 1 else name or f"tid {first['tid']}"
            )
        if len(group) > len(processes):
            words.append(f"({len(group):,} threads)")
        return " ".join(words)


def _name(thread: Row) -> str:
    """A worker's main thread goes by the worker's role, and its others by that and their own."""
    own = "" if thread["role"] and thread["tid"] == thread["pid"] else thread["thread"]
    return ", ".join(filter(None, (thread["role"], own)))


def _state(thread: Row) -> str:
    return "ended" if thread["state"] == "alive" and not thread["alive"] else str(thread["state"])


def _folded(threads: list[Row]) -> list[list[Row]]:
    groups: dict[tuple[Any, ...], list[Row]] = {}
    for row in threads:
        name = _NUMBER.sub("*", _name(row))
        tasks = tuple((task["domain"], task["name"]) for task in row["open_tasks"])
        kind = _state(row), row["rank"] is None, row["tid"] == row["pid"], name
        is_stuck = row["silent_ns"] > _STUCK_NS
        groups.setdefault((*kind, is_stuck, tasks, *row["stack"]), []).append(row)

    def order(group: list[Row]) -> tuple[bool, ...]:
        """Helpers and idle threads go last, where a small screen leaves them out."""
        row = group[0]
        is_main = row["tid"] == row["pid"]
        return _state(row) == "ended", bool(row["role"]), not (is_main or row["open_tasks"])

    return sorted(groups.values(), key=order)


def _task_lines(group: list[Row], detail: int | None) -> Iterator[_Line]:
    """If not all fit, these are the oldest, and the newest, which on a stack is the innermost."""
    tasks = list(zip(*(row["open_tasks"] for row in group), strict=True))
    shown = tasks if detail is None or len(tasks) <= detail else [*tasks[: detail - 1], tasks[-1]]
    ages = [_span([task["duration_ns"] for task in same]) for same in shown]
    for age, same in zip(ages, shown, strict=True):
        indent = "  " * min(same[0]["depth"], 4) * (len(shown) > 1)
        line = [(f"  {age:>{max(map(len, ages))}}  {indent}", "cyan")]
        yield [*line, (cell("name", same[0]["name"]), ""), (f"  {_arguments(same)}", "dim")]
    if (more := group[0]["unfinished"] - len(shown)) and detail != 1:
        yield [(f"  and {more:,} more open", "dim")]


def _stack_lines(thread: Row, detail: int | None) -> Iterator[_Line]:
    """If not all frames fit, the program's own innermost line is among those that are shown."""
    frames, own = thread["stack"][:detail], thread["own_line"]
    has_gap = own is not None and own not in frames
    if has_gap:
        frames[-1] = own
    for number, frame in enumerate(frames, 1):
        word = "in" if number == 1 and not (has_gap and len(frames) == 1) else "from"
        word = "..." if has_gap and number == len(frames) > 1 else word
        yield [(f"  {word:>4} ", "dim"), (frame, "" if frame == own else "dim")]


def _arguments(tasks: Sequence[Row]) -> str:
    """Where the tasks of a row differ, this gives a range of numbers, or counts the values."""
    texts = []
    for key in dict.fromkeys(key for task in tasks for key in task["args"]):
        values = [task["args"].get(key) for task in tasks]
        if all(value == values[0] for value in values):
            texts.append(cell("args", {key: values[0]}))
        elif all(isinstance(value, int | float) for value in values):
            texts.append(f"{key}={min(values)}..{max(values)}")
        else:
            texts.append(f"{key}=({len(set(map(repr, values))):,} values)")
    return ", ".join(texts)


def _span(times: list[int]) -> str:
    shortest, longest = min(times), max(times)
    if longest - shortest <= longest // 10:
        return duration(longest)
    return f"{duration(shortest)} to {duration(longest)}"


def _runs(numbers: list[int]) -> str:
    """Gives "0-2,5" for 0, 1, 2 and 5."""
    runs = []
    for _, items in itertools.groupby(enumerate(numbers), lambda item: item[1] - item[0]):
        first, *rest = (number for _, number in items)
        runs.append(f"{first}-{rest[-1]}" if rest else str(first))
    return ",".join(runs[:_MOST_RUNS] + ["..."] * (len(runs) > _MOST_RUNS))

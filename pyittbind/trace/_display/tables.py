"""Lays out rows as a table, for a terminal or as HTML. A cell is never treated as markup."""

import html
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from pyittbind._text import printable

# rich is imported only when a table is printed, since importing it takes as long as reading a few
# hundred thousand tasks.
if TYPE_CHECKING:
    from rich.console import Console, ConsoleOptions, RenderResult

# The width to use for a pipe or a file. It is large enough that no row is wrapped.
UNBOUNDED_WIDTH = 2000
_MAX_CELL = 300
# When deciding whether the columns fit, none counts as wider than this. Longer cells can wrap.
_FAIR_WIDTH = 32
_GAP = 2
# A Summary pickled by version 0.1 does not name its text columns, and needs all of these.
_TEXT_COLUMNS = ("name", "domain", "kind", "host", "thread", "type", "path", "buckets")


class Table(NamedTuple):
    """`columns` gives the heading for each key of a row. See `cell` for how values are shown."""

    title: str
    columns: Mapping[str, str]
    rows: Sequence[Mapping[str, Any]]
    # The number of further rows that are not shown.
    omitted: int = 0
    # The columns that a narrow terminal drops, in this order, before names have to be wrapped.
    spare: Sequence[str] = ()
    # The columns that are aligned to the left.
    text_columns: Sequence[str] = _TEXT_COLUMNS

    def __rich_console__(self, console: "Console", options: "ConsoleOptions") -> "RenderResult":
        from rich import box
        from rich.cells import cell_len
        from rich.segment import Segment
        from rich.table import Table as RichTable
        from rich.text import Text

        cells = {key: [cell(key, row.get(key)) for row in self.rows] for key in self.columns}
        longest = {
            key: max(map(cell_len, [heading, *cells[key]])) for key, heading in self.columns.items()
        }
        widths = {key: min(width, _FAIR_WIDTH) + _GAP for key, width in longest.items()}
        for key in self.spare:
            if sum(widths.values()) - _GAP > options.max_width:
                widths.pop(key, None)
        hidden = [heading for key, heading in self.columns.items() if key not in widths]
        table = RichTable(
            box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0)
        )
        fits = sum(longest[key] + _GAP for key in widths) <= options.max_width
        for key in widths:
            is_text = key in self.text_columns
            table.add_column(
                self.columns[key],
                justify="left" if is_text else "right",
                no_wrap=not is_text and widths[key] < _FAIR_WIDTH // 2,
                overflow="fold",
                width=longest[key] if fits else None,
            )
        yield Text(self.caption, "bold")
        if fits:
            # Pad the rows ourselves when none needs wrapping: rich takes nearly 1 ms for each.
            padded = (_padded(cells[key], longest[key], key in self.text_columns) for key in widths)
            yield table
            yield from (Segment((" " * _GAP).join(row) + "\n") for row in zip(*padded, strict=True))
        else:
            for row in zip(*(cells[key] for key in widths), strict=True):
                table.add_row(*map(Text, row))
            yield table
        if hidden:
            yield Text(f"A wider window would also show: {', '.join(hidden)}", "dim")

    def html(self) -> str:
        def line(tag: str, cells: Mapping[str, str]) -> str:
            return "".join(
                f'<{tag} style="text-align: {"left" if key in self.text_columns else "right"}; '
                f'white-space: pre">{escaped(text)}</{tag}>'
                for key, text in cells.items()
            )

        rows = ({key: cell(key, row.get(key)) for key in self.columns} for row in self.rows)
        body = "".join(f"<tr>{line('td', row)}</tr>" for row in rows)
        return (
            f'<table><caption style="caption-side: top; text-align: left">{escaped(self.caption)}'
            f"</caption><thead><tr>{line('th', self.columns)}</tr></thead><tbody>"
            f"{body}</tbody></table>"
        )

    @property
    def caption(self) -> str:
        if not self.omitted:
            return self.title
        return f"{self.title} ({len(self.rows):,} of {len(self.rows) + self.omitted:,} rows)"


def _padded(cells: list[str], width: int, is_text: bool) -> list[str]:
    from rich.cells import cell_len

    pad = str.ljust if is_text else str.rjust
    return [pad(text, width + len(text) - cell_len(text)) for text in cells]


def escaped(text: str) -> str:
    # OpenMP's names contain dollar signs, and Jupyter would typeset the text between two as maths.
    return html.escape(text).replace("$", "<span>$</span>")


def cell(key: str, value: Any) -> str:
    """Formats a value. A key that ends in _ns makes it a duration, and one in _bytes a size."""
    if value is None:
        return ""
    if key == "name" and not value:
        return '""'
    if key == "args":
        value = ", ".join(f"{name}={item}" for name, item in value.items())
    if key.endswith("_ns"):
        return duration(value)
    if key.endswith("_bytes"):
        return size(value)
    if isinstance(value, int) and key not in ("pid", "tid", "rank"):
        return f"{value:,}"
    shown = f"{value:.6g}" if isinstance(value, float) else str(value)
    return printable(shown if len(shown) <= _MAX_CELL else shown[: _MAX_CELL - 3] + "...")


def duration(nanoseconds: int) -> str:
    for unit, scale in (("s", 10**9), ("ms", 10**6), ("us", 10**3)):
        if abs(nanoseconds) >= scale * 0.9995:
            value = nanoseconds / scale
            decimals = 2 if abs(value) < 9.995 else 1 if abs(value) < 99.95 else 0
            return f"{value:,.{decimals}f} {unit}"
    return f"{nanoseconds} ns"


def size(count: int) -> str:
    for unit, shift in (("GiB", 30), ("MiB", 20), ("KiB", 10)):
        if abs(count) >= 1 << shift:
            return f"{count / (1 << shift):,.1f} {unit}"
    return f"{count} B"

"""Writes tables in each format. Every cell is escaped, so that a name stays text."""

import csv
import html
import io
import re
import unicodedata
from collections.abc import Callable
from typing import Any, NamedTuple

from ranktally import _core


class Cell(NamedTuple):
    text: str
    bold: bool = False
    mark: str = ""
    indent: int = 0
    """In digits, to line up decimal points in a column whose marks rule out flush right."""


class Table(NamedTuple):
    header: list[str]
    align: str
    """An l or an r for each column."""
    blocks: list[list[list[Cell]]]
    """The rows of each slice."""
    notes: list[str]


def printable(text: str) -> str:
    """Spells out line breaks, terminal codes and other invisible characters."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


class _Markup(NamedTuple):
    escape: Callable[[str], str]
    bold: str
    raised: str
    digit_space: str

    def text(self, text: str) -> str:
        return self.escape(printable(text))

    def cell(self, cell: Cell) -> str:
        text = (self.bold if cell.bold else "{}").format(self.text(cell.text))
        mark = self.raised.format(self.text(cell.mark)) if cell.mark else ""
        return self.digit_space * cell.indent + text + mark

    def blocks(self, table: Table) -> list[list[list[str]]]:
        """The header as a block of one row, then the table's own blocks."""
        blocks = [[[Cell(title) for title in table.header]], *table.blocks]
        return [[[self.cell(cell) for cell in row] for row in block] for block in blocks]

    def padded_rows(self, table: Table) -> list[list[str]]:
        rows = [row for block in self.blocks(table) for row in block]
        widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
        return [list(map(_pad, row, widths, table.align)) for row in rows]


def _width(text: str) -> int:
    return sum(
        0 if unicodedata.combining(char) else 1 + (unicodedata.east_asian_width(char) in "WF")
        for char in text
    )


def _pad(text: str, width: int, side: str) -> str:
    space = " " * (width - _width(text))
    return text + space if side == "l" else space + text


def _text(table: Table) -> list[str]:
    rows = ["  ".join(row).rstrip() for row in _Markup(str, "{}", "{}", " ").padded_rows(table)]
    return rows + [""] * bool(table.notes) + [printable(note) for note in table.notes]


def _escape_markdown(text: str) -> str:
    # The last two keep addresses from turning into links, and :names: into emoji.
    return re.sub(r"[\\`*_\[\]<>|&~$^]|:(?=\S)|(?<=www)\.", r"\\\g<0>", text)


def _markdown(table: Table) -> list[str]:
    markup = _Markup(_escape_markdown, "**{}**", "<sup>{}</sup>", " ")
    rows = markup.padded_rows(table)
    dashes = ["-" * max(_width(title) - 1, 1) for title in rows[0]]
    rule = [
        f":{d}" if side == "l" else f"{d}:" for d, side in zip(dashes, table.align, strict=True)
    ]
    lines = [f"| {' | '.join(row)} |" for row in [rows[0], rule, *rows[1:]]]
    return [*lines, "", markup.text(" ".join(table.notes))]


_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi o pi rho varsigma "
    "sigma tau upsilon phi chi psi omega"
)
_LATEX = {
    **{ord(char): rf"\{char}" for char in "&%$#_{}"},
    # After a line's end, [ and * would be read as its options.
    **{ord(char): f"{{{char}}}" for char in "[]*"},
    **{
        0x3B1 + place: "o" if name == "o" else f"$\\{name}$"
        for place, name in enumerate(_GREEK.split())
    },
    ord("\\"): r"\textbackslash{}",
    ord("~"): r"\textasciitilde{}",
    ord("^"): r"\textasciicircum{}",
    ord("`"): r"\textasciigrave{}",
    ord("<"): r"\textless{}",
    ord(">"): r"\textgreater{}",
    ord("|"): r"\textbar{}",
    ord('"'): r"\texttt{\char34}",
    ord("†"): r"\dag{}",
}


def _escape_latex(text: str) -> str:
    # TeX would join -- into a dash, and '' or ,, into a quotation mark.
    return re.sub(r"([-',])(?=\1)", r"\1\\kern0pt", text.translate(_LATEX))


def _latex(table: Table) -> list[str]:
    markup = _Markup(_escape_latex, r"\textbf{{{}}}", r"\textsuperscript{{{}}}", r"\phantom{0}")
    blocks = ["\n".join(rf"{' & '.join(row)} \\" for row in rows) for rows in markup.blocks(table)]
    return [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{markup.text(' '.join(table.notes))}}}",
        rf"\begin{{tabular}}{{{table.align}}}",
        r"\toprule",
        "\n\\midrule\n".join(blocks),
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table}",
    ]


def _html(table: Table) -> list[str]:
    markup = _Markup(html.escape, "<b>{}</b>", "<sup>{}</sup>", "&numsp;")
    sides = ["left" if side == "l" else "right" for side in table.align]
    # The classes keep a notebook from typesetting what stands between dollar signs.
    lines = ['<div class="tex2jax_ignore mathjax_ignore">', "<table>"]
    for place, rows in enumerate(markup.blocks(table)):
        block, tag = ("tbody", "td") if place else ("thead", "th")
        cell = f'<{tag} style="text-align: {{}}">{{}}</{tag}>'
        lines.append(f"<{block}>")
        lines += [f"<tr>{''.join(map(cell.format, sides, row))}</tr>" for row in rows]
        lines.append(f"</{block}>")
    return [*lines, "</table>", f"<p>{markup.text(' '.join(table.notes))}</p>", "</div>"]


_WRITERS = {"text": _text, "markdown": _markdown, "latex": _latex, "html": _html}


def render(tables: list[Table], format: str) -> str:
    return "\n\n".join("\n".join(_WRITERS[format](table)) for table in tables)


def as_csv(records: list[dict[str, Any]]) -> str:
    file = io.StringIO()
    writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(records[0])
    writer.writerows(map(_inert, record.values()) for record in records)
    return file.getvalue()


def _inert(value: Any) -> Any:
    return _core.spreadsheet_text(printable(value)) if isinstance(value, str) else value

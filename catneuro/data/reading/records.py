"""From lines to records of cells, such that a stray quote takes no row with it."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from catneuro.data import limits

SPACES = " "
"""As a separator: any run of spaces and tabs."""

_QUOTED_TEXT = r'(?:[^"]++|"")*+'
_WITHIN_QUOTES = re.compile(_QUOTED_TEXT)
_LINE_ENDS = "\r\n"


class Record(NamedTuple):
    """One row of a text file.

    Args:
        cells: Its cells, without the quotes that enclosed them.
        lines: The lines that it took, which are several if a cell has line ends.
        has_stray_quote: Whether a cell begins with a quote that nothing closes.
    """

    cells: list[str]
    lines: list[str]
    has_stray_quote: bool


class Splitter:
    """Splits lines into cells.

    A quote opens a cell only if the next single quote ends a cell. Any other quote is
    a character like the rest.

    Args:
        lines: Each with its line end.
        separator: One character, or `SPACES`.

    Example:
        >>> [each.cells for each in Splitter(['1,"a\\n', "2,b\\n"], ",").records()]
        [['1', '"a'], ['2', 'b']]
    """

    def __init__(self, lines: Iterable[str], separator: str) -> None:
        self._lines = iter(lines)
        self._put_back: deque[str] = deque()
        self._separator = separator
        if separator == SPACES:
            end = r"(?:[ \t]*+(?=[\r\n]|\Z)|(?P<more>[ \t]+))"
            self._bare_cell = re.compile(rf"[ \t]*+(?P<text>[^ \t\r\n]*+){end}")
            self._opening = re.compile(r'[ \t]*+"')
            self._closing = re.compile(f'"{end}')
        else:
            mark = re.escape(separator)
            end = rf"(?:(?=[\r\n]|\Z)|(?P<more>{mark}))"
            self._bare_cell = re.compile(rf"(?P<text>[^{mark}\r\n]*+){end}")
            self._opening = re.compile(' *+"')
            self._closing = re.compile(f'" *+{end}')

    def lines(self) -> Iterator[str]:
        """The first line of each record. `split` takes any further ones."""
        while self._put_back:
            yield self._put_back.popleft()
        for line in self._lines:
            yield line
            while self._put_back:
                yield self._put_back.popleft()

    def records(self) -> Iterator[Record]:
        return map(self.split, self.lines())

    def split(self, line: str) -> Record:
        """The record that begins with this line. It is cut short at the limit."""
        if '"' not in line and self._separator != SPACES:
            cells = line.rstrip(_LINE_ENDS).split(self._separator, limits.MAX_COLUMNS)
            return Record(cells, [line], False)
        cells = []
        lines = [line]
        has_stray_quote = False
        position = 0
        while True:
            opening = self._opening.match(lines[-1], position)
            quoted = self._quoted_cell(lines, opening.end()) if opening else None
            if quoted:
                text, end = quoted
            else:
                end = _matched(self._bare_cell, lines[-1], position)
                text = end["text"]
                has_stray_quote |= bool(opening) and text.count('"') % 2 == 1
            cells.append(text)
            if not end["more"] or len(cells) > limits.MAX_COLUMNS:
                return Record(cells, lines, has_stray_quote)
            position = end.end()

    def _quoted_cell(
        self, lines: list[str], start: int
    ) -> tuple[str, re.Match[str]] | None:
        """The text from `start` in the last line to its closing quote, and that quote.

        Further lines join `lines` if the quote is closed, and are else put back.
        """
        line = lines[-1]
        piece = _matched(_WITHIN_QUOTES, line, start)
        pieces = [piece[0]]
        taken = []
        length = 0
        while piece.end() == len(line) and length <= limits.MAX_LINE_BYTES:
            line = self._put_back.popleft() if self._put_back else next(self._lines, "")
            if not line:
                break
            taken.append(line)
            length += len(line)
            piece = _matched(_WITHIN_QUOTES, line, 0)
            pieces.append(piece[0])
        closing = self._closing.match(line, piece.end())
        if not closing:
            self._put_back.extendleft(reversed(taken))
            return None
        lines += taken
        return "".join(pieces).replace('""', '"'), closing


def _matched(pattern: re.Pattern[str], line: str, position: int) -> re.Match[str]:
    """For a pattern that matches at any position, if only the empty text."""
    match = pattern.match(line, position)
    assert match
    return match


def regular_line(separator: str, width: int) -> re.Pattern[str]:
    """Matches a line of so many cells, each wholly in quotes or without any."""
    mark = re.escape(separator)
    cell = rf'(?:"{_QUOTED_TEXT}"|[^"{mark}\r\n]*+)'
    return re.compile(rf"(?:{cell}{mark}){{{width - 1}}}+{cell}[\r\n]*")


def as_line(cells: Iterable[str], separator: str) -> str:
    """A regular line with these cells."""
    quoted = ['"' + cell.replace('"', '""') + '"' for cell in cells]
    return separator.join(quoted) + "\n"

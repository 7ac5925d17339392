"""From cells to values. `docs/columns.md` has the rules in order."""

from catneuro.data.cells.forms import Form, Kind, Values
from catneuro.data.cells.reader import Cells

__all__ = ["Cells", "Form", "Kind", "Values"]

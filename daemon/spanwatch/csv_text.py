"""CSV in which a user's text stays text."""

import csv
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from io import TextIOWrapper
from pathlib import Path
from typing import TextIO

from spanwatch_models.files import whole_file

# A spreadsheet that splits at semicolons starts cells within ours too.
FORMULA_START = re.compile(r"""(^|[;\t\r\n])(?=[\s"]*[=+\-@])""")


@lru_cache(maxsize=256)  # most rows repeat the text of the row before
def as_text(cell: str) -> str:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    return FORMULA_START.sub(r"\1'", cell)


def write_csv(header: Sequence[str], rows: Iterable[Sequence[object]], file: TextIO) -> int:
    """Returns how many rows. The file must be open with newline=""."""
    table, count = csv.writer(file), 0
    table.writerow(map(as_text, header))
    for row in rows:
        table.writerow([as_text(cell) if isinstance(cell, str) else cell for cell in row])
        count += 1
    return count


def save_csv(path: str | Path, header: Sequence[str], rows: Iterable[Sequence[object]], title: str = "") -> None:
    with whole_file(Path(path)) as file:
        text = TextIOWrapper(file, encoding="utf-8", newline="")
        text.write(f"# {title}\r\n" if title else "")
        write_csv(header, rows, text)
        text.detach()

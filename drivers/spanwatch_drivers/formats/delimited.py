"""Delimited text and spreadsheets, a chunk of rows at a time."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from math import inf
from pathlib import Path
from typing import IO, Any

import charset_normalizer

from spanwatch_drivers.formats.cells import is_number
from spanwatch_drivers.formats.layout import find_layout, too_wide
from spanwatch_drivers.formats.separators import BLANKS, MARKDOWN, split
from spanwatch_drivers.formats.series import NotARecording, refuse_too_large, truncated
from spanwatch_models.errors import InputError, needs_extra

SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods")
MAX_SPREADSHEET_BYTES = 2**27  # a full sheet of ten channels
MAX_TABLE_BYTES = 2**30
CHUNK_CHARACTERS = 2**22
MAX_LINE_CHARACTERS = 2**17 - 1
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_HEAD_BYTES = 2**16
_REGISTER_HEAD_BYTES = 2**26  # its first accent may be far down
_HEAD_LINES = 400
_STAMP = "S48"  # a Python string for each time would cost as much as all the numbers


def encoding_of(path: Path, head_bytes: int = _HEAD_BYTES) -> str:
    with path.open("rb") as file:
        head = file.read(head_bytes)
    if len(head) == head_bytes:  # at a line's end and an even length, no character is split
        head = head[: (head.rfind(b"\n") + 1) & ~1 or None]
    # Numbers are no language, so the library is to judge only by what decodes.
    match = charset_normalizer.from_bytes(head, steps=1, chunk_size=1, threshold=inf, cp_isolation=_ENCODINGS).best()
    if match is None:
        raise NotARecording("it is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return match.encoding.replace("utf_8", "utf_8_sig")


def sheets_as_text(path: Path) -> dict[str, str]:
    """Each sheet that holds something, as tab-separated text."""
    refuse_too_large(path.stat().st_size, MAX_SPREADSHEET_BYTES, "save it as CSV")
    with needs_extra("formats", "Reading a spreadsheet"):
        from python_calamine import CalamineWorkbook

    def spelled(cell: Any) -> str:
        if isinstance(cell, float):
            return repr(cell).removesuffix(".0")
        return cell.isoformat() if isinstance(cell, datetime) else str(cell)

    sheets = {}
    with path.open("rb") as file:
        workbook = CalamineWorkbook.from_filelike(file)
    for name in workbook.sheet_names:
        text = io.StringIO()
        rows = workbook.get_sheet_by_name(name, load_merged_cells=False).to_python()
        csv.writer(text, delimiter="\t", lineterminator="\n").writerows([*map(spelled, row), ""] for row in rows)
        if text.getvalue().strip():
            sheets[name] = text.getvalue()
    return sheets


class Delimited:
    """A text file, or one sheet of a workbook: the one named, or else the one with the most digits."""

    def __init__(self, path: Path, decimal: str | None = None, sheet: str | None = None, verbatim: bool = False):
        """`verbatim` is for a register: all cells stay text, only an empty one is missing, and `#12` is a name."""
        self.path, self.verbatim = path, verbatim
        text = _chosen_sheet(sheets_as_text(path), sheet) if path.suffix.lower() in SPREADSHEETS else None
        self._sheet = None if text is None else text.encode()  # as bytes it is opened without a copy
        self._encoding = (
            encoding_of(path, _REGISTER_HEAD_BYTES if verbatim else _HEAD_BYTES) if text is None else "utf_8"
        )
        with self._open() as file:
            lines = [line for _ in range(_HEAD_LINES) if (line := _line(file))]
        self.layout = find_layout(lines, decimal, is_register=verbatim)
        with self._open() as file:
            for _ in range(self.layout.skipped_lines):
                file.readline()
            self.first_offset = file.tell()

    def _open(self) -> IO[str]:
        stream = self.path.open("rb") if self._sheet is None else io.BytesIO(self._sheet)
        return io.TextIOWrapper(stream, self._encoding, errors="replace")

    def chunks(self, offset: int | None = None, size: int | None = None) -> Iterator[tuple[int, str]]:
        """(offset, whole lines) from the first row of values, or from an offset given earlier."""
        with self._open() as file:
            file.seek(position := self.first_offset if offset is None else offset)
            while text := file.read(size or CHUNK_CHARACTERS) + _line(file):
                if '"' in text and text.count('"') % 2:  # a quoted cell goes on
                    text += _line(file)
                yield position, text
                position = file.tell()

    def whole(self) -> str:
        """All the lines from the first row of values, for a table that is held in memory."""
        refuse_too_large(self.path.stat().st_size, MAX_TABLE_BYTES, "keep only the rows and columns that are needed")
        text = "".join(text for _, text in self.chunks())
        self.check_ending(text)
        return text

    def frame(self, text: str, columns: Sequence[int] | None = None, stamps: Sequence[int] = ()) -> Any:
        """A pandas frame with numbered columns. Those that are no numbers are text, and `stamps` are bytes."""
        import pandas as pd

        layout, width = self.layout, len(self.layout.headings)
        if "#" in text:
            not_a_name = r"(?!\d)" if self.verbatim else ""
            text = re.sub(rf"(?m)^#{not_a_name}(?![A-Z/]+[0!?]*(\W|$)).*\n?", "", text)
        if "`" in text or "~" in text or layout.separator == "|":
            text = MARKDOWN.sub("", text)
        # A first row as wide as any allowed keeps pandas from guessing the width; cells in the spare column are wrong.
        full_width = max([width, *map(len, layout.sample)]) + 1
        first_row = layout.separator.join(["NA"] * full_width) + "\n"
        try:
            frame = pd.read_csv(
                io.BytesIO((first_row + text).encode()),
                sep=r"\s+" if layout.separator == BLANKS else layout.separator,
                decimal="," if layout.decimal == "," and layout.separator != "," else ".",
                header=None,
                usecols=columns,
                dtype=object if self.verbatim else dict.fromkeys(stamps, _STAMP),
                keep_default_na=not self.verbatim,
                na_values=[""],
                skipinitialspace=True,
                low_memory=False,
            ).iloc[1:]
        except pd.errors.ParserError as error:
            raise self._too_wide(text) from error
        if columns:
            return frame
        spare = frame.iloc[:, width:].to_numpy()
        if any(is_number(str(cell)) for cell in spare[pd.notna(spare)][:100]):
            raise self._too_wide(text)
        return frame.iloc[:, :width]

    def _too_wide(self, text: str) -> InputError:
        width = len(self.layout.headings)
        for line in text.splitlines():
            if any((row := split(line, self.layout.separator))[width:]):
                return too_wide(row, width)
        return InputError("its rows differ in length, or a quotation mark is never closed. Export it again.")

    def check_ending(self, text: str) -> None:
        """Refuse a last line that was cut short. A missing line break alone is no proof of that."""
        if text.endswith("\n"):
            return
        *earlier, last = [split(line, self.layout.separator) for line in text[-(2**14) :].split("\n")[1:][-21:]] or [[]]
        if not earlier or not any(last) or not re.match(r"[+-]?\d", last[0]):
            return
        tails = {_tail(row[-1]) if row else "" for row in earlier}
        is_cut_number = len(earlier) == 20 and len(tails) == 1 and _tail(last[-1]) < tails.pop()
        if len(last) < min(map(len, earlier)) or (is_cut_number and "e" in earlier[-1][-1].lower()):
            raise truncated(f"its last line stops at {self.layout.separator.join(last)[-40:]!r}")


def _tail(number: str) -> str:
    return re.sub(r"[\d+-]", "0", number.lstrip("+-"))


def _line(file: IO[str]) -> str:
    line = file.readline(MAX_LINE_CHARACTERS)
    if len(line) == MAX_LINE_CHARACTERS:
        raise NotARecording(f"a line is longer than {MAX_LINE_CHARACTERS} characters. Save it with a row per sample.")
    return line


def _chosen_sheet(sheets: dict[str, str], name: str | None) -> str:
    if name is None:
        return max(sheets.values(), key=lambda text: sum(map(text.count, "0123456789")), default="")
    for sheet, text in sheets.items():
        if sheet.casefold() == name.casefold():
            return text
    raise InputError(f"it has no sheet {name!r}. Choose one of: {', '.join(sheets)}.")

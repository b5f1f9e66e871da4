"""What separates the cells of a table, and lines split by it."""

import csv
import re
from collections.abc import Sequence

from spanwatch_drivers.formats.cells import is_blank, is_number, is_value

BLANKS = " "  # as a separator: any run of blanks
MARKDOWN = re.compile(r"(?m)^ *(?:(?:```|~~~)\w*|\|? *:?-{2,}:? *\|[ :|-]*) *$")  # a fence, or the rule under a header
COMMENT = re.compile(r"\s*(#(?![A-Z/]+[0!?]*(\W|$))|%|//)(?![,;\t])\s*")
BODY_ROWS = 40


def split(line: str, separator: str) -> list[str]:
    return split_rows([line], separator)[0][1] if line.strip() else []


def split_rows(lines: Sequence[str], separator: str) -> list[tuple[int, list[str]]]:
    """(number of the row's first line, cells)."""
    if separator == BLANKS:
        lines = [line.replace("\t", " ").strip() + "\n" for line in lines]
    uncommented = (COMMENT.sub("", line, 1) if COMMENT.match(line) else line for line in lines)
    reader = csv.reader(uncommented, delimiter=separator, skipinitialspace=True)
    rows, line_number = [], 0
    for cells in reader:
        rows.append((line_number, [cell.strip() for cell in cells]))
        line_number = reader.line_num
    return rows


def find_separator(lines: Sequence[str]) -> str:
    if declared := re.fullmatch(r'"?sep=(.)"?\n?', lines[0]):
        return declared[1]
    filled = [line for line in lines if line.strip() and not COMMENT.match(line)]
    body = filled[len(filled) // 2 :][-BODY_ROWS:]

    def splits(separator: str) -> bool:
        return sum(len(split(line, separator)) > 1 for line in body) > len(body) / 2

    def has_decimal_commas(line: str) -> bool:
        words = line.split()
        are_values = all((is_value(word) or is_blank(word)) and word == word.strip(",") for word in words)
        return are_values and is_number(words[-1])

    for separator in "\t;|":
        if splits(separator):
            return separator
    if splits(BLANKS) and (not splits(",") or sum(map(has_decimal_commas, body)) > len(body) / 2):
        return BLANKS
    # One named column of decimal commas is not two columns.
    is_one_column = all(map(is_number, body)) and not any("," in line for line in filled if not is_number(line))
    return ";" if is_one_column and not all(map(is_number, filled)) else ","

"""CATHe's label files, which alone say what its network's outputs mean."""

import csv
import os
from collections import Counter
from collections.abc import Iterable, Sequence

from foldkin.classification import OTHER
from foldkin.errors import InputError
from foldkin.sequences.formats import check_text
from foldkin.sequences.text import read_blocks
from foldkin.storage import Location, display_name

_COLUMN = "sf"
_DELIMITERS = ",;\t|"
_SNIFFED_LINES = 50


def read_classes(files: Iterable[Location]) -> list[str]:
    """Every label of the files and `other`, sorted as text: the order of CATHe's outputs."""
    return sorted({OTHER}.union(*map(_read_labels, files)))


def check_class_count(classes: Sequence[str], outputs: int, source: str) -> None:
    """One label too many or too few would shift the name of every later output."""
    if len(classes) == outputs:
        return
    dots = {label: label.count(".") for label in classes if label != OTHER}
    usual = Counter(dots.values()).most_common(1)[0][0]
    odd = [label for label, count in dots.items() if count != usual]
    raise InputError(
        f"{source} has {outputs} outputs, but the label files give {len(classes)} classes, "
        f"counting `{OTHER}`. Give the Y_Train_SF.csv, Y_Val_SF.csv and Y_Test_SF.csv that it was "
        "trained with, all three and whole."
        + (f" The label {odd[0]!r} is unlike the rest." if odd else "")
    )


def _read_labels(file: Location) -> set[str]:
    name = display_name(file)
    text = "".join(read_blocks(os.fspath(file)))
    check_text(text, name, "a table with the column SF")
    if text.startswith("version https://git-lfs"):
        raise InputError(f"{name} is a Git LFS pointer. Fetch the file with `git lfs pull`.")
    lines = text.split("\n")
    header, delimiter, column = _find_header(lines[:_SNIFFED_LINES], name)
    # The space tells a comment from a spreadsheet's #REF! in the column of row numbers.
    below = (line for line in lines[header + 1 :] if not line.startswith("# "))
    try:
        rows = csv.reader(below, delimiter=delimiter, skipinitialspace=True, strict=True)
        cells = {row[column].strip() for row in rows if len(row) > column}
    except csv.Error as error:
        raise InputError(f"{name} is not a well-formed table: {error}.") from error
    # Files joined with `cat` repeat the header.
    labels = {cell for cell in cells if cell.lower() not in ("", _COLUMN, OTHER)}
    if not labels:
        raise InputError(f"{name} holds no labels in its column SF.")
    return labels


def _find_header(lines: list[str], name: str) -> tuple[int, str, int]:
    """Its line, delimiter and column. What stands above it is a title."""
    for number, line in enumerate(lines):
        for delimiter in sorted(_DELIMITERS, key=line.count, reverse=True):
            names = [cell.strip().strip("\"'").lower() for cell in line.split(delimiter)]
            if _COLUMN in names:
                return number, delimiter, names.index(_COLUMN)
    raise InputError(
        f"{name}: expected a header row with the column SF, as in CATHe's Y_Val_SF.csv, but the "
        f"file begins {' '.join(lines).lstrip()[:40]!r}."
    )

"""Label tables, as people and spreadsheets save them."""

import csv
import io
import os
import re
from typing import NamedTuple

from foldkin.errors import InputError
from foldkin.sequences.formats import check_text
from foldkin.sequences.text import read_blocks
from foldkin.storage import display_name

# Column names in order of preference, compared without case, spaces or punctuation.
_ID_NAMES = (
    "id",
    "identifier",
    "domain",
    "domainid",
    "sequenceid",
    "seqid",
    "accession",
    "entry",
    "name",
)
_LABEL_NAMES = ("label", "labels", "superfamily", "sf", "family", "class", "group")
_DELIMITERS = "\t,;|"
_TITLE_LINES = 50


class _Header(NamedTuple):
    line: int  # Counted from 1.
    delimiter: str
    id_column: int
    label_column: int
    width: int


def read_labels(path: str | os.PathLike) -> dict[str, str]:
    """Read a table of ids and labels, in file order. Both stay text, so `1.10` is not `1.1`.

    The header row is the first that names an id column and a label column; what stands above it is
    a title. Empty rows, and ids whose label is empty, are left out. The table is held in memory.

    Raises:
        InputError: There is no such header, no label, a broken row, or an id with two labels.
    """
    name = display_name(path)
    text = "".join(read_blocks(os.fspath(path)))
    check_text(text, name, "a table of ids and labels")
    lines = io.StringIO(text).readlines()
    header = _find_header(lines, name)
    rows = csv.reader(
        lines[header.line - 1 :], delimiter=header.delimiter, skipinitialspace=True, strict=True
    )
    labels: dict[str, str] = {}
    try:
        titles = [cell.strip() for cell in next(rows)]
        for row in rows:
            cells = [cell.strip() for cell in row]
            if not any(cells) or cells == titles or cells[0].startswith("#"):
                continue
            _add_label(labels, cells, header)
    except csv.Error as error:
        raise InputError(f"{name}, line {header.line - 1 + rows.line_num}: {error}.") from error
    if not labels:
        raise InputError(f"{name} has a header row but no labels below it.")
    return labels


def _add_label(labels: dict[str, str], cells: list[str], header: _Header) -> None:
    if any(cells[header.width :]):
        raise csv.Error(
            f"expected {header.width} columns, found {len(cells)}. "
            f"Put quotes around values that hold {header.delimiter!r}"
        )
    cells = cells + [""] * (header.width - len(cells))
    words, label = cells[header.id_column].removeprefix(">").split(), cells[header.label_column]
    if not label:
        return
    if not words:
        raise csv.Error(f"the label {label!r} has no id. Add the id, or delete the row")
    # As in a FASTA header, the id is the first word.
    if labels.setdefault(words[0], label) != label:
        raise csv.Error(
            f"the id {words[0]!r} is labelled {label!r} here and {labels[words[0]]!r} above. "
            "Keep one of the two"
        )


def _find_header(lines: list[str], name: str) -> _Header:
    for number, line in enumerate(lines[:_TITLE_LINES], start=1):
        for delimiter in _DELIMITERS:
            cells = next(
                csv.reader(
                    [line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True
                )
            )
            names = [re.sub(r"[\W_]", "", cell).lower() for cell in cells]
            ids = [names.index(known) for known in _ID_NAMES if known in names]
            labels = [names.index(known) for known in _LABEL_NAMES if known in names]
            if ids and labels:
                return _Header(number, delimiter, ids[0], labels[0], len(names))
    first = next(line for line in lines if line.strip()).strip()[:60]
    raise InputError(
        f"{name}: expected a header row with an id column ({', '.join(_ID_NAMES)}) and a label "
        f"column ({', '.join(_LABEL_NAMES)}), but the table begins {first!r}. "
        "Add a header row such as 'id,label', or rename the columns."
    )

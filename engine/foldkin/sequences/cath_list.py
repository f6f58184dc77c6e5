"""CATH's domain list, in the CATH List File (CLF) format 2.0."""

import re
from collections.abc import Iterator, Sequence

from foldkin.errors import InputError

# The domain; its class, architecture, topology and superfamily; five numbers of sequence
# clusters; its length; its resolution. A spreadsheet saves other separators than CATH's spaces.
_GAP = r'[\s,;"]+'
_ROW = re.compile(
    rf'[\s"]*(\w{{7}}){4 * (_GAP + "([0-9]+)")}(?:{_GAP}[0-9]+){{6}}{_GAP}[0-9]+(?:[.,][0-9]+)?'
    r'[\s,;"]*'
)
_NO_DATA = re.compile(r'[\s,;"]*(#|$)')


def is_cath_list(lines: Sequence[str]) -> bool:
    return any(map(_ROW.fullmatch, lines))


def read_cath_list(lines: Sequence[str], name: str) -> Iterator[tuple[int, str, str]]:
    """Yield each row's line number, domain and superfamily. A title may stand above the rows."""
    in_title = True
    for number, line in enumerate(lines, 1):
        if row := _ROW.fullmatch(line):
            in_title = False
            yield number, row[1], ".".join(str(int(level)) for level in row.groups()[1:])
        elif not _NO_DATA.match(line) and (not in_title or re.match(r"\s*[0-9]\w{6}\s", line)):
            raise InputError(
                f"{name}, line {number}: expected a row of CATH's domain list, which is a domain "
                f"and 11 numbers, found {line.strip()[:80]!r}. Download the file again."
            )

"""TSV for programs and CSV for spreadsheets, both UTF-8 with a header row."""

import io
from collections.abc import Iterator
from typing import BinaryIO

import polars as pl

# Numbers grow fivefold as text, so a batch is formatted in slices of about this many values.
_VALUES_PER_SLICE = 1 << 20
# A cell that already has apostrophes before its sign gets one more, so distinct ids stay distinct.
_FORMULA = r"^('*[=+\-@\t\r])"


def write_tsv(batches: Iterator[pl.DataFrame], schema: pl.Schema, file: BinaryIO) -> None:
    """Write text as it is, quoting only cells that hold a tab, a line break or a double quote."""
    _write(batches, schema, file, separator="\t", text=_text_cells())


def write_csv(batches: Iterator[pl.DataFrame], schema: pl.Schema, file: BinaryIO) -> None:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    _write(batches, schema, file, separator=",", text=_text_cells().str.replace(_FORMULA, "'$1"))


def _text_cells() -> pl.Expr:
    # polars would write an empty string as two quotes, which `cut` and `awk` take for content.
    return (
        (pl.selectors.string(include_categorical=True) | pl.selectors.enum())
        .cast(pl.String)
        .replace("", None)
    )


def _write(
    batches: Iterator[pl.DataFrame],
    schema: pl.Schema,
    file: BinaryIO,
    *,
    separator: str,
    text: pl.Expr,
) -> None:
    vectors = pl.selectors.array().cast(pl.List(pl.String)).list.join(",")
    values_per_row = sum(kind.size if isinstance(kind, pl.Array) else 1 for kind in schema.dtypes())
    file.write(f"{separator.join(schema.names())}\n".encode())
    for batch in batches:
        for rows in batch.iter_slices(_VALUES_PER_SLICE // values_per_row + 1):
            # Through a buffer, because polars would turn the file's own errors into bare OSErrors.
            lines = io.BytesIO()
            rows.with_columns(text, vectors).write_csv(
                lines, separator=separator, include_header=False
            )
            file.write(lines.getbuffer())

"""HDF5 with one dataset a column: row i of `id`, `embedding` and `status` is input record i.

ProtTrans's files have one dataset an id instead. That layout cannot hold these tables: the slash
in every Pfam id makes a group, `A` collides with `A/B`, a repeated id has no second row, and order
is lost.
"""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, BinaryIO, Self

import numpy as np
import polars as pl

from foldkin.storage import reporting

# Small enough to fetch single rows cheaply, and to stay in HDF5's chunk cache while filling.
_CHUNK_BYTES = 1 << 16


def write_hdf5(batches: Iterator[pl.DataFrame], schema: pl.Schema, file: BinaryIO) -> None:
    """HDF5 has no nulls: they become NaN in vectors and floats, and otherwise "", 0 or false."""
    if file.seekable() and file.readable():
        _write_datasets(batches, schema, file)
        return
    # HDF5 goes back to what it wrote, which S3 and pipes do not allow.
    place = f"a temporary file in {tempfile.gettempdir()} (TMPDIR chooses the folder)"
    with reporting("write", place), tempfile.TemporaryFile() as staged:
        _write_datasets(batches, schema, staged)
        staged.seek(0)
        shutil.copyfileobj(staged, file)


class _Fuse:
    """A file that keeps its first failure for later, and does nothing from then on.

    HDF5 writes while it closes. If that fails it stays half open, and fails again at exit.
    """

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._failure: BaseException | None = None

    def __getattr__(self, name: str) -> Callable[..., Any]:
        return partial(self._call, getattr(self._file, name))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.check()

    def check(self) -> None:
        if self._failure is not None:
            raise self._failure

    def _call(self, method: Callable[..., Any], *arguments: Any) -> Any:
        if self._failure is None:
            try:
                return method(*arguments)
            except BaseException as error:
                self._failure = error
        return 0


def _write_datasets(batches: Iterator[pl.DataFrame], schema: pl.Schema, file: BinaryIO) -> None:
    import h5py

    with _Fuse(file) as fuse, h5py.File(fuse, "w", track_order=True) as hdf5:
        datasets = []
        for column in pl.DataFrame(schema=schema):
            empty = _values(column)
            row_shape = empty.shape[1:]
            row_bytes = empty.itemsize * int(np.prod(row_shape))
            datasets.append(
                hdf5.create_dataset(
                    column.name,
                    shape=empty.shape,
                    maxshape=(None, *row_shape),
                    chunks=(max(1, _CHUNK_BYTES // row_bytes), *row_shape),
                    dtype=h5py.string_dtype() if empty.dtype == object else empty.dtype,
                )
            )
        for batch in batches:
            for dataset, column in zip(datasets, batch, strict=True):
                start = len(dataset)
                dataset.resize(start + len(column), axis=0)
                dataset[start:] = _values(column)
            fuse.check()


def _values(column: pl.Series) -> np.ndarray:
    if isinstance(column.dtype, pl.Array):
        # What lies under a null vector is arbitrary.
        return np.where(column.is_null().to_numpy()[:, None], np.nan, column.to_numpy())
    if column.dtype.is_float():
        return column.to_numpy()
    if column.dtype.is_integer() or column.dtype == pl.Boolean:
        return column.fill_null(strategy="zero").to_numpy()
    # A NUL byte would end an HDF5 string.
    return column.cast(pl.String).fill_null("").str.replace_all("\0", "\ufffd").to_numpy()

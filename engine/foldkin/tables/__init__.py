"""Result tables, written batch by batch as TSV, CSV, Parquet or HDF5.

Memory is bounded by a batch. A file appears only when its last row is written, so a failed run
never leaves a table that looks complete.
"""

from foldkin.tables.output import check_table_output, write_table

__all__ = ["check_table_output", "write_table"]

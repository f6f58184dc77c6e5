"""Vectors that were made elsewhere: reading them, finding their records, and checking their space.

A file of vectors says neither which sequences nor which model they came from. `match_names` gives
the first by ids, and `Agreement` tests both on a sample that the model embeds again.
"""

from foldkin.importing.agreement import Agreement, choose_sample, kind_of
from foldkin.importing.names import match_names
from foldkin.importing.vector_files import VectorFile, open_vectors

__all__ = ["Agreement", "VectorFile", "choose_sample", "kind_of", "match_names", "open_vectors"]

"""What other tools have made: files of vectors, and CATHe's network.

A file of vectors says neither which sequences nor which model they came from. `match_names` gives
the first by ids, and `Agreement` tests both on a sample that the model embeds again.

CATHe's Keras file names neither its classes nor its model. `read_layers` and `fold_layers` make a
head of it, `cathe_labels` gives the classes, and `cathe_space` checks the model.
"""

from foldkin.importing.agreement import Agreement, choose_sample, kind_of
from foldkin.importing.folding import fold_layers
from foldkin.importing.keras_file import read_layers
from foldkin.importing.names import match_names
from foldkin.importing.seekable import open_seekable
from foldkin.importing.vector_files import VectorFile, open_vectors

__all__ = [
    "Agreement",
    "VectorFile",
    "choose_sample",
    "fold_layers",
    "kind_of",
    "match_names",
    "open_seekable",
    "open_vectors",
    "read_layers",
]

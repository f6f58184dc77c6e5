"""`foldkin import cathe`: CATHe's Keras network and label files to a classifier."""

import hashlib
import logging
from collections.abc import Sequence
from os import PathLike, fspath
from pathlib import PurePath

from foldkin.classification import Classifier, ClassifierMetadata, Rule
from foldkin.encoders import Space, load_encoder
from foldkin.errors import InputError
from foldkin.importing import fold_layers, open_seekable, read_layers
from foldkin.importing.cathe_labels import check_class_count, read_classes
from foldkin.importing.cathe_space import CATHE_MODEL, check_model_name, check_space
from foldkin.pipeline import Model
from foldkin.pipeline.delivery import check_outputs
from foldkin.storage import check_output, display_name, open_output

logger = logging.getLogger(__name__)


def import_cathe(
    file: str | PathLike[str],
    labels: str | PathLike[str] | Sequence[str | PathLike[str]],
    *,
    output: str | PathLike[str] | None = None,
    name: str | None = None,
    model: Model = CATHE_MODEL,
) -> Classifier:
    """Make an uncalibrated classifier whose probabilities are those of CATHe's network.

    It states no error rate until `calibrate` has measured one. The model is loaded last, and only
    to record which vectors the classifier takes: the mean of its last layer.

    Args:
        file: `CATHe.h5`, or another chain of dense layers that Keras saved as HDF5.
        labels: `Y_Train_SF.csv`, `Y_Val_SF.csv` and `Y_Test_SF.csv`, in any order.
        output: the classifier file to write.
        name: what summaries and stores call the classifier; by default, after its file.
        model: ProtT5-BFD, as a hub id or a folder. ProtT5-U50 is refused.
    """
    tables = [labels] if isinstance(labels, str | PathLike) else list(labels)
    if not tables:
        raise InputError("give the label files: Y_Train_SF.csv, Y_Val_SF.csv and Y_Test_SF.csv.")
    check_outputs([file, *tables], [output], None)
    if output is not None:
        check_output(output)
    source = display_name(file)
    with open_seekable(file) as stream:
        head = fold_layers(read_layers(stream, source), source)
        stream.seek(0)
        digest = hashlib.sha256(stream.read()).hexdigest()
    classes = read_classes(tables)
    check_class_count(classes, len(head.biases[-1]), source)
    space = _space_of(model)
    check_space(space, len(head.weights[0]), source)

    metadata = ClassifierMetadata(
        name=name or PurePath(display_name(output or "cathe")).stem,
        space=space,
        layers=(space.depth,),
        labels=tuple(classes),
        head="network",
        imported_from=f"{PurePath(source).name} sha256:{digest}",
    )
    classifier = Classifier.from_parts(metadata, head)
    if output is not None:
        with open_output(output) as written:
            written.write(classifier.to_bytes())
    widths = " -> ".join(map(str, [space.width, *map(len, head.biases)]))
    logger.info("Imported a network of widths %s. %s", widths, classifier.judge(Rule()).refusal)
    return classifier


def _space_of(model: Model) -> Space:
    if callable(model):
        return model().space("mean")
    check_model_name(fspath(model))
    return load_encoder(model).space("mean")

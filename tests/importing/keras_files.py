"""Networks of 16 inputs and 5 classes that real Keras wrote: see `keras/write.py`."""

import zipfile
from pathlib import Path

CATHES_KERAS = "2.3.0-tf"
VERSIONS = [CATHES_KERAS, "2.15.0", "3.6.0"]


def unpack(name, folder, version=CATHES_KERAS):
    with zipfile.ZipFile(Path(__file__).with_name("keras") / f"keras-{version}.zip") as archive:
        return Path(archive.extract(name, folder))

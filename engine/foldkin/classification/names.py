"""CATH's names file, whose lines read `1.10.8.10    1oaiA00    :Ubiquitin-associated domain`."""

import re
from os import PathLike

from foldkin import storage
from foldkin.errors import InputError

_NODE = re.compile(r"^(\d+(?:\.\d+)*)[ \t]+\S+[ \t]+:(.*)$", re.MULTILINE)


def read_names(path: str | PathLike[str]) -> dict[str, str]:
    """Map each node of the hierarchy to its name. Nodes that CATH has not named are left out."""
    with storage.open_input(path) as file:
        nodes = _NODE.findall(file.read().decode(errors="replace"))
    if not nodes:
        raise InputError(
            f"{storage.display_name(path)} has no line such as '1.10.8.10  1oaiA00  :Name'; "
            "give CATH's cath-names.txt, uncompressed"
        )
    return {node: name.strip() for node, name in nodes if name.strip()}

"""Where foldkin keeps what it can compute again."""

import os
from pathlib import Path


def cache_folder() -> Path:
    """Return `$FOLDKIN_CACHE`, or else `foldkin` in the user's cache folder."""
    if chosen := os.environ.get("FOLDKIN_CACHE"):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "foldkin"

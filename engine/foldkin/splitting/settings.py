"""What a split is asked for."""

from dataclasses import dataclass

from foldkin.errors import InputError
from foldkin.homology import Similarity

SETS = ("train", "val", "test", "val_novel", "test_novel")


@dataclass(frozen=True, kw_only=True)
class SplitSettings:
    """The options of `foldkin.split`, which describes them."""

    similarity: Similarity
    top: int | None
    min_clusters: int
    other: int | None
    withhold: float
    queries: int | None
    blast: bool
    seed: int
    threads: int | None

    def __post_init__(self) -> None:
        least = {"top": 1, "min_clusters": 1, "other": 0, "queries": 1, "seed": 0, "threads": 1}
        for name, limit in least.items():
            if (value := getattr(self, name)) is not None and value < limit:
                option = "--" + name.replace("_", "-")
                raise InputError(f"{option} must be at least {limit}, not {value}.")
        if not 0 <= self.withhold < 1:
            raise InputError(
                f"--withhold must be a fraction below 1, as 0.1 is for 10%, not {self.withhold:g}."
            )

"""How many workers each node gets, and how many threads each worker."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from foldkin.errors import InputError

# Few enough that matrix products still scale, and enough that each model copy finds its memory.
CORES_PER_CPU_WORKER = 8


@dataclass(frozen=True)
class Node:
    id: str
    address: str
    cores: int
    gpus: int


@dataclass(frozen=True)
class Slot:
    """A place for one worker. It outlives the processes that fill it."""

    node: Node
    index: int
    threads: int

    def __str__(self) -> str:
        return f"{self.node.address} ({self.node.id[:6]}) #{self.index}"


class Layout:
    """Follows a changing cluster without moving workers. Once it has seen a GPU, it uses no CPUs.

    Otherwise the loss of the last GPU node would hand GPU-sized shards to the head's few cores.
    """

    def __init__(self, workers: int | None, nodes: Sequence[Node]) -> None:
        self._workers = workers
        self._on_gpus = any(node.gpus for node in nodes)
        self._slots: list[Slot] = []
        capacity = sum(map(self._capacity, nodes))
        if workers is not None and workers > capacity:
            raise InputError(
                f"{workers} workers need a {'GPU' if self._on_gpus else 'CPU core'} each, but Ray "
                f"has {capacity}; lower --workers, or leave it out to use all that there is"
            )

    def slots(self, nodes: Sequence[Node]) -> list[Slot]:
        """The slots on these nodes: those from before that remain, then new ones."""
        self._on_gpus |= any(node.gpus for node in nodes)
        usable = [node for node in nodes if self._capacity(node)]
        self._slots = [slot for slot in self._slots if slot.node in usable]
        before = Counter(slot.node for slot in self._slots)
        for node, count in self._counts(usable, before).items():
            threads = max(1, node.cores // (node.gpus or count))
            self._slots += [Slot(node, index, threads) for index in range(before[node], count)]
        return self._slots

    def _capacity(self, node: Node) -> int:
        return node.gpus if self._on_gpus else node.cores

    def _counts(self, nodes: list[Node], before: Counter[Node]) -> Counter[Node]:
        if self._workers is None:
            return Counter(
                {node: node.gpus or max(1, node.cores // CORES_PER_CPU_WORKER) for node in nodes}
            )
        counts = before.copy()
        for _ in range(min(self._workers, sum(map(self._capacity, nodes))) - before.total()):
            with_room = (node for node in nodes if counts[node] < self._capacity(node))
            counts[min(with_room, key=lambda node: (counts[node] + 1) / self._capacity(node))] += 1
        return counts

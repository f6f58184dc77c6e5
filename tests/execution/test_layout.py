import pytest

from foldkin.errors import InputError
from foldkin.execution.layout import Layout, Node

HEAD = Node("head", "", cores=4, gpus=0)
IDLE_HEAD = Node("idle", "", cores=0, gpus=0)
CPUS = Node("cpus", "", cores=20, gpus=0)
GPUS = Node("gpus", "", cores=16, gpus=2)
SPARE = Node("spare", "", cores=1, gpus=2)


def places(layout, *nodes):
    return [(slot.node.id, slot.threads) for slot in layout.slots(nodes)]


@pytest.mark.parametrize(
    ("workers", "nodes", "expected"),
    [
        (None, [HEAD, GPUS, SPARE], [("gpus", 8), ("gpus", 8), ("spare", 1), ("spare", 1)]),
        (None, [IDLE_HEAD, HEAD, CPUS], [("head", 4), ("cpus", 10), ("cpus", 10)]),
        (None, [IDLE_HEAD], []),
        (2, [GPUS, SPARE], [("gpus", 8), ("spare", 1)]),
        (1, [HEAD, CPUS], [("cpus", 20)]),
        (3, [HEAD], [("head", 1)] * 3),
    ],
)
def test_workers_and_threads(workers, nodes, expected):
    assert places(Layout(workers, nodes), *nodes) == expected


def test_more_workers_than_the_cluster_has_are_refused():
    with pytest.raises(InputError, match="3 workers need a GPU each, but Ray has 2"):
        Layout(3, [CPUS, GPUS])
    with pytest.raises(InputError, match="5 workers need a CPU core each, but Ray has 4"):
        Layout(5, [HEAD])


def test_a_fixed_number_of_workers_moves_only_when_a_node_goes():
    layout = Layout(2, [GPUS])
    first = places(layout, GPUS)
    assert places(layout, SPARE, GPUS) == first
    assert places(layout, SPARE) == [("spare", 1)] * 2


def test_gpus_take_over_from_cpus_for_good():
    layout = Layout(None, [HEAD])
    assert places(layout, HEAD) == [("head", 4)]
    assert places(layout, HEAD, GPUS) == [("gpus", 8)] * 2
    assert places(layout, HEAD) == []

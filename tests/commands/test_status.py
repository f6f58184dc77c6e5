import time

import foldkin
from tests.stand_in import StandIn


def test_status_follows_a_run(bench, small_shards, monkeypatch):
    monkeypatch.setattr("foldkin.store.leases.RENEWAL_SECONDS", 0.01)
    seen = []

    class Watched(StandIn):
        def embed(self, sequences, **options):
            time.sleep(0.03)
            seen.append(foldkin.status(bench.store).row(0, named=True))
            return super().embed(sequences, **options)

    bench.annotate(bench.domains | {"bad": "*"}, model=Watched(), release="v1")
    during = seen[-1]
    assert (during["state"], during["rate_unit"]) == ("embedding", "residues/s")
    assert 0 < during["embedded"] < during["unique"]
    assert during["rate"] > 0
    assert during["seconds_left"] is not None
    after = foldkin.status(bench.store).row(0)
    assert after == (
        "v1",
        "stand-in-0",
        "2,4",
        "toy",
        "complete",
        201,
        200,
        200,
        200,
        None,
        None,
        None,
    )

"""A real job on two machines that share only S3, started as AWS Batch would start them."""

import io
import json
import secrets

import numpy as np
import polars as pl

import foldkin
from foldkin.storage import open_folder
from foldkin.store import Store
from tests.deploy.machines import DEPLOY, DISK, SWITCH_ADDRESS, machines, wait_until
from tests.execution.namespaces import require_namespaces
from tests.storage.fixtures import require_minio, use_endpoint
from tests.storage.servers import make_bucket, minio_server

DOMAINS = 300
JOB = f"""
command = "embed"
inputs = "domains.fasta"
model = "{DISK}/model"
precision = "fp32"
store = "store"
release = "one"
output = "vectors.parquet"
summary = "summary.json"
"""


def test_a_node_joins_late_and_is_lost_midway(tmp_path, shared_data, small_model, monkeypatch):
    require_namespaces("nsenter", "ps")
    require_minio()
    records = (shared_data / "cath" / "val.fasta").read_text().split("\n>")[:DOMAINS]
    (fasta := tmp_path / "domains.fasta").write_text("\n>".join(records) + "\n")
    clean = foldkin.embed(fasta, model=small_model, precision="fp32", workers=1)
    batch = {
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "AWS_BATCH_JOB_MAIN_NODE_INDEX": 0,
        "AWS_BATCH_JOB_NUM_NODES": 1,  # so that the job starts before the second has joined
        "SLURM_CPUS_PER_TASK": 1,  # small shards, however many cores there are
        # With Ray's defaults it would take a minute to declare the node dead.
        "RAY_health_check_period_ms": 500,
        "RAY_health_check_timeout_ms": 2000,
    }

    with (
        machines(2, tmp_path) as (first, second),
        minio_server(tmp_path / "minio", SWITCH_ADDRESS) as endpoint,
    ):
        use_endpoint(monkeypatch, endpoint)
        bucket = open_folder(make_bucket(endpoint))
        bucket.write("domains.fasta", fasta.read_bytes())
        bucket.write("job.toml", JOB.encode())
        for machine in first, second:
            machine.run("cp", "-rL", small_model, DISK / "model")
        store = Store(f"{bucket.uri}/store")
        command = DEPLOY / "aws-batch.sh", f"{bucket.uri}/job.toml"
        job = first.start(*command, AWS_BATCH_JOB_NODE_INDEX=0, **batch)

        def await_shards(count):
            def enough():
                assert job.poll() is None
                return committed() >= count

            wait_until(enough, f"{count} shards")

        def committed():
            store.refresh()
            return len(store.catalog.shards)

        # The first worker stands still meanwhile, so the job cannot end early on a fast machine.
        await_shards(1)
        (worker,) = first.processes("ray::FoldkinWorker")
        first.run("kill", "-STOP", worker)
        main = {"AWS_BATCH_JOB_MAIN_NODE_PRIVATE_IPV4_ADDRESS": first.address}
        second.start(*command, AWS_BATCH_JOB_NODE_INDEX=1, **main, **batch)
        wait_until(lambda: second.processes("ray::FoldkinWorker"), "the second worker")
        await_shards(committed() + 1)
        second.pull_plug()
        first.run("kill", "-CONT", worker)

        assert job.wait(timeout=300) == 0
        rows = pl.read_parquet(io.BytesIO(bucket.read("vectors.parquet")))
        summary = json.loads(bucket.read("summary.json"))
        store.refresh()

    assert f"Worker {second.address}" in first.log() and "has left the cluster" in first.log()
    for unwanted in "crashed", "external connectivity", batch["RAY_AUTH_TOKEN"]:
        assert unwanted not in first.log() + second.log()
    assert (summary["workers"], summary["failed"]) == (2, 0)
    assert sum(shard.rows for shard in store.catalog.shards.values()) == summary["unique"]
    assert rows.select("id", "status").equals(clean.select("id", "status"))
    # Other batch mates change the last bits of a sum, and so at most one step of fp16 (2^-10).
    vectors, expected = (np.array(frame["embedding"].to_list()) for frame in (rows, clean))
    np.testing.assert_allclose(vectors, expected, rtol=2**-10, atol=1e-5)

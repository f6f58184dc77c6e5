"""deploy/slurm.sbatch on a real Slurm of two nodes, with a shared folder as the store."""

import json

import polars as pl

from tests.deploy.machines import DEPLOY, DISK, machines, wait_until
from tests.execution.namespaces import require_namespaces

EXAMPLE = DEPLOY.parent / "examples" / "domains.fasta"
# The GPU is a name that Slurm hands out. Ray finds no device behind it, and uses the core.
SLURM_CONF = f"""
ClusterName=test
SlurmctldHost=node1
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket={DISK}/munge.socket
MpiDefault=none
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SlurmdParameters=config_overrides
StateSaveLocation={DISK}/state
SlurmdSpoolDir={DISK}/spool
GresTypes=gpu
NodeName=node[1-2] CPUs=1 RealMemory=8000 Gres=gpu:1
PartitionName=all Nodes=ALL Default=YES
"""


def start_slurm(nodes, folder):
    (folder / "slurm.conf").write_text(SLURM_CONF)
    (folder / "gres.conf").write_text("Name=gpu File=/dev/null\n")
    nodes[0].run("mungekey", "--create", f"--keyfile={folder}/munge.key")
    for node in nodes:
        files = [f"--{kind}-file={DISK}/munge.{kind}" for kind in ("log", "pid", "seed")]
        shared_key = [f"--key-file={folder}/munge.key", f"--socket={DISK}/munge.socket"]
        node.run("munged", "--force", *shared_key, *files)
    nodes[0].start("slurmctld", "-D")
    for node in nodes:
        node.start("slurmd", "-D")
    wait_until(lambda: nodes[0].run("sinfo", "-ho", "%D %t").strip() == "2 idle", "idle nodes")


def test_a_job_runs_on_two_nodes_and_leaves_nothing(tmp_path, small_model, monkeypatch):
    require_namespaces("nsenter", "ps", "slurmctld", "slurmd", "sbatch", "munged")
    monkeypatch.setenv("SLURM_CONF", str(tmp_path / "slurm.conf"))
    example = [record.split("\n", 1)[1] for record in EXAMPLE.read_text().split(">")[1:]]
    # Cutting the ends off makes enough distinct domains for several shards.
    whole = ["".join(lines.split()) for lines in example]
    domains = [sequence[cut:] for sequence in whole for cut in range(20)]
    fasta = tmp_path / "domains.fasta"
    fasta.write_text("".join(f">d{n}\n{sequence}\n" for n, sequence in enumerate(domains)))
    (tmp_path / "job.toml").write_text(f"""
        command = "embed"
        inputs = "domains.fasta"
        model = "{small_model}"
        precision = "fp32"
        store = "store"
        release = "one"
        output = "vectors.parquet"
        summary = "summary.json"
    """)

    with machines(2, tmp_path) as nodes:
        start_slurm(nodes, tmp_path)
        size = ["--gpus-per-node=1", "--cpus-per-task=1", "--mem=4G", f"--output={tmp_path}/out"]
        nodes[0].run("sbatch", *size, "deploy/slurm.sbatch", tmp_path / "job.toml", "--workers=2")
        wait_until(lambda: not nodes[0].run("squeue", "-h"), "the job's end")
        print((tmp_path / "out").read_text())
        assert "JobState=COMPLETED" in nodes[0].run("scontrol", "show", "job")
        for node in nodes:
            wait_until(lambda node=node: not node.processes("ray"), "Ray's processes to end", 20)
            assert "foldkin-" not in node.run("ls", DISK)

    summary = json.loads((tmp_path / "summary.json").read_text())
    assert (summary["workers"], summary["embedded"]) == (2, len(set(domains)))
    assert pl.read_parquet(tmp_path / "vectors.parquet")["status"].to_list() == ["ok"] * len(
        domains
    )

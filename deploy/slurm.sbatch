#!/usr/bin/env bash
# Runs a job on every GPU of a Slurm allocation. With foldkin's environment active:
#
#   sbatch --nodes=8 deploy/slurm.sbatch jobs/whole-database.toml
#
# Options given to sbatch replace those below. A job that is requeued or submitted again resumes.
#SBATCH --job-name=foldkin
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=16
#SBATCH --mem=96G
#SBATCH --time=12:00:00
#SBATCH --no-kill
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail
: "${1:?usage: sbatch deploy/slurm.sbatch JOB.toml [OPTION...]}"

# Slurm runs a copy of this script, but remembers where the original lies.
script=$(scontrol show job "$SLURM_JOB_ID" | sed -n 's/^ *Command=\(.*\.sbatch\).*/\1/p')
node=$(dirname "$script")/node.sh

# A token for this job alone. It travels in srun's environment, and is never written down.
RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))')
export RAY_AUTH_TOKEN
port=$((20000 + SLURM_JOB_ID % 10000))

stop_workers() {
    # Signalling srun itself would kill them before they had removed their folders.
    scancel --signal=TERM "$SLURM_JOB_ID" || true
    wait
}
trap stop_workers EXIT

# The loss of one node must not end the others.
srun --quiet --export=ALL --no-kill --kill-on-bad-exit=0 --wait=0 --cpus-per-task="$SLURM_CPUS_PER_TASK" \
    "$node" worker "$(hostname):$port" &
"$node" head "$port" "$SLURM_JOB_NUM_NODES" "$@"

#!/usr/bin/env bash
# One machine's part in a Ray cluster that lasts for one foldkin job.
#
#   node.sh head PORT NODES JOB.toml [OPTION...]   start the head, wait for NODES workers, run the job
#   node.sh worker HOST:PORT                       offer this machine's GPUs or cores until stopped
#
# The head computes nothing, so its machine usually runs a worker too. All need the same token.
set -euo pipefail

if [[ -z ${RAY_AUTH_TOKEN:-}${RAY_AUTH_TOKEN_PATH:-} ]]; then
    echo "node.sh: set RAY_AUTH_TOKEN or RAY_AUTH_TOKEN_PATH, the same on every machine" >&2
    exit 2
fi
export RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0
# Even when opted out, a head posts one report.
export RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9
# Despite its name, this keeps Ray from looking up the route to 8.8.8.8 to learn its own address.
export RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0
# A stopped node would linger for 30 seconds, to let web services finish.
export RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S=0

# Ray's sockets lie deep in this folder, and their paths are limited in length.
root=${TMPDIR:-/tmp}
((${#root} <= 16)) || root=/tmp
folder=$(mktemp -d "$root/foldkin-XXXXXX")

ray_pid='' driver_pid=''
stop() {
    trap '' INT TERM
    # The driver first: it commits finished shards on its way out.
    for pid in $driver_pid $ray_pid; do
        kill "$pid" 2>/dev/null || true
        wait "$pid" || true
    done
    rm -rf "$folder"
}
trap stop EXIT
trap 'exit 130' INT
trap 'exit 143' TERM

# Ports of the system's choosing let several nodes, and several jobs, share a machine.
start=(start --block --temp-dir="$folder" --object-store-memory=$((512 << 20))
    --min-worker-port=0 --max-worker-port=0 --dashboard-agent-listen-port=0 --resources='{"TPU": 0}')

own_address() {
    { getent ahostsv4 "$(hostname)" || true; hostname -I; } | awk '$1 !~ /^127\./ && !seen++ { print $1 }'
}

# The `ray` command, allowed to join a cluster, and taking its address from the route to the head.
RAY_FACING_HEAD='
import sys
from ray._private import ray_constants, services
from ray.scripts.scripts import main

address = services.node_ip_address_from_perspective(sys.argv.pop(1))
services.get_node_ip_address = lambda *_: address
ray_constants.ENABLE_RAY_CLUSTER = True
main()
'

AWAIT_WORKERS='
import sys, time, ray

address, wanted, deadline = sys.argv[1], int(sys.argv[2]), time.time() + 300
ray.init(address, logging_level="error", log_to_driver=False)
while (joined := sum(node["Alive"] for node in ray.nodes()) - 1) < wanted:
    if time.time() > deadline:
        print(f"node.sh: starting with {joined} of {wanted} nodes", file=sys.stderr)
        break
    time.sleep(0.5)
'

# Runs a command, and gives it up if the head ends first.
drive() {
    "$@" &
    driver_pid=$!
    while kill -0 "$driver_pid" 2>/dev/null; do
        kill -0 "$ray_pid" 2>/dev/null || { echo "node.sh: the Ray head has ended" >&2; exit 1; }
        sleep 0.5
    done
    local ended=$driver_pid
    driver_pid=''
    wait "$ended"
}

run_head() {
    local port=$1 nodes=$2 ip
    ip=$(own_address)
    shift 2
    # Without this file in its HOME, a head asks cloud metadata addresses where it is running.
    echo '{}' >"$folder/ray_bootstrap_config.yaml"
    export PYTHONUSERBASE=${PYTHONUSERBASE:-$HOME/.local}
    HOME=$folder ray "${start[@]}" --head --node-ip-address="$ip" --port="$port" \
        --num-cpus=0 --num-gpus=0 --include-dashboard=false >/dev/null &
    ray_pid=$!
    drive python -c "$AWAIT_WORKERS" "$ip:$port" "$nodes"
    drive foldkin run "$@" --ray "$ip:$port"
}

run_worker() {
    trap 'exit 0' TERM # the usual end of a worker
    # nproc would report OMP_NUM_THREADS.
    local cores=${SLURM_CPUS_PER_TASK:-$(env -u OMP_NUM_THREADS nproc)}
    python -c "$RAY_FACING_HEAD" "$1" "${start[@]}" --address="$1" --num-cpus="$cores" >/dev/null &
    ray_pid=$!
    wait "$ray_pid"
}

case "${1:-}:$#" in
    head:[4-9] | head:??) run_head "${@:2}" ;;
    worker:2) run_worker "$2" ;;
    *)
        echo "usage: node.sh head PORT NODES JOB.toml [OPTION...] | node.sh worker HOST:PORT" >&2
        exit 2
        ;;
esac

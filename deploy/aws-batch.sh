#!/usr/bin/env bash
# What every node of an AWS Batch multi-node job runs: aws-batch.sh JOB.toml [OPTION...]
set -euo pipefail
node=$(dirname "$0")/node.sh
port=6379

if [[ $AWS_BATCH_JOB_NODE_INDEX != "$AWS_BATCH_JOB_MAIN_NODE_INDEX" ]]; then
    exec "$node" worker "$AWS_BATCH_JOB_MAIN_NODE_PRIVATE_IPV4_ADDRESS:$port"
fi
# When the main node's command exits, Batch stops this worker and all the others.
"$node" worker "$(hostname):$port" &
exec "$node" head "$port" "$AWS_BATCH_JOB_NUM_NODES" "$@"

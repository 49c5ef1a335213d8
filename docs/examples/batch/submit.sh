#!/usr/bin/env bash
# Submits an AWS Batch array job with one child a shard, and a job that finishes once all have succeeded.
# Prints the second job's id. Register job-definition.json first. Needs the AWS CLI and jq.
#
#   submit.sh my-queue 16 copy orders archive --region us-east-1 --state dynamodb:add-gsi-state
set -euo pipefail

if (($# < 3)) || [[ ! $2 =~ ^[1-9][0-9]*$ ]] || (($2 < 2)) || [[ $3 != copy && $3 != apply && $3 != verify ]]; then
    echo "usage: submit.sh QUEUE SHARDS copy|apply|verify ARGUMENT..., with 2 or more shards" >&2
    exit 2
fi
queue=$1
shards=$2
shift 2

# submit NAME MORE_JSON WORD...
submit() {
    local name=$1 more=$2 request
    shift 2
    # The extra word is dropped again: versions of jq differ on what follows the last separator.
    request=$({ printf '%s\0' "$@" && printf end; } |
        jq -Rs --arg name "$name" --arg queue "$queue" --argjson more "$more" \
            '{jobName: $name, jobQueue: $queue, jobDefinition: "add-gsi",
              containerOverrides: {command: (split("\u0000") | .[:-1])}} + $more')
    aws batch submit-job --cli-input-json "$request" --query jobId --output text
}

# Batch expands no variables in a command, so a shell adds the index. The words reach it as arguments, not code.
with_shard="exec add-gsi --shard=\"\$AWS_BATCH_JOB_ARRAY_INDEX/$shards\" \"\$@\""
array_id=$(submit add-gsi-shards "{\"arrayProperties\": {\"size\": $shards}}" sh -c "$with_shard" sh "$@")
submit add-gsi-finish "{\"dependsOn\": [{\"jobId\": \"$array_id\"}]}" add-gsi "$@"

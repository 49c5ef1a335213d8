#!/usr/bin/env bash
# After a cutover, moves a Lambda function from the old table's stream to the new one's. It exits with 75 while
# the function may have old records left: run it again then. Needs add-gsi, the AWS CLI, jq and GNU date.
#
#   move-trigger.sh audit orders [--state dynamodb:TABLE]
set -euo pipefail

if (($# < 2)); then
    echo "usage: move-trigger.sh FUNCTION OLD_TABLE [OPTION of add-gsi status...]" >&2
    exit 2
fi
function=$1 old_table=$2
shift 2
quiet_seconds=300

stop() {
    echo "$2" >&2
    exit "$1"
}

stream_of() {
    aws dynamodb describe-table --table-name "$1" --query Table.LatestStreamArn --output text
}

# Prints null if the function has no mapping on that stream.
mapping_on() {
    aws lambda list-event-source-mappings --function-name "$function" --event-source-arn "$1" \
        --query 'EventSourceMappings[0]' --output json
}

# set_state MAPPING STATE OPTION
set_state() {
    local id state
    id=$(jq -r .UUID <<<"$1")
    state=$(jq -r .State <<<"$1")
    [[ $state == "$2" ]] || aws lambda update-event-source-mapping --uuid "$id" "$3" >/dev/null
    while state=$(aws lambda get-event-source-mapping --uuid "$id" --query State --output text); do
        [[ $state != "$2" ]] || return 0
        sleep 2
    done
    return 1
}

# Lambda reports IteratorAge for each batch from a stream, and Throttles for each that had to wait.
signs_of_work() {
    aws cloudwatch get-metric-statistics --namespace AWS/Lambda --metric-name "$1" \
        --dimensions "Name=FunctionName,Value=${function%%:*}" --statistics Maximum --period 60 \
        --start-time "$(date -u -d "-$quiet_seconds seconds" +%FT%TZ)" --end-time "$(date -u +%FT%TZ)" \
        --query "length(Datapoints[?Maximum > \`0\`])" --output text
}

# Before the cutover is over, the new table's stream may be add-gsi's own, and hold copied items.
status=$(add-gsi status "$old_table" --json "$@")
[[ $(jq -r .state <<<"$status") == "done" ]] || stop 1 "the cutover of $old_table is not finished"
old_stream=$(stream_of "$old_table")
new_stream=$(stream_of "$(jq -r .target <<<"$status")")
old=$(mapping_on "$old_stream")
[[ $old != null ]] || stop 1 "$function has no mapping on $old_stream"

new=$(mapping_on "$new_stream")
if [[ $new == null ]]; then
    # LATEST could miss records. The new stream holds only the application's writes, so its start is right.
    new=$(aws lambda create-event-source-mapping --output json --cli-input-json "$(
        jq --arg stream "$new_stream" '
            {BatchSize, MaximumBatchingWindowInSeconds, ParallelizationFactor, FilterCriteria, DestinationConfig,
             MaximumRecordAgeInSeconds, MaximumRetryAttempts, BisectBatchOnFunctionError, TumblingWindowInSeconds,
             FunctionResponseTypes, KMSKeyArn, MetricsConfig, FunctionName: .FunctionArn}
            | with_entries(select(.value != null))
            | . + {EventSourceArn: $stream, StartingPosition: "TRIM_HORIZON", Enabled: false}' <<<"$old"
    )")
fi

# Nothing reports that a stream is drained, so this goes by quiet time. A stream's label is when it was turned on.
if [[ $(jq -r .State <<<"$old") != Disabled ]]; then
    batches=$(signs_of_work IteratorAge)
    throttles=$(signs_of_work Throttles)
    since_cutover=$(($(date +%s) - $(date -u -d "${new_stream##*/}" +%s)))
    result=$(jq -r '.LastProcessingResult // ""' <<<"$old")
    [[ $result != PROBLEM* ]] || stop 75 "$function is stuck on the old stream: $result"
    ((batches + throttles == 0 && since_cutover >= quiet_seconds)) ||
        stop 75 "$function has not been quiet for $quiet_seconds seconds since the cutover. Run this again"
fi
set_state "$old" Disabled --no-enabled
set_state "$new" Enabled --enabled
echo "$function now reads $new_stream"

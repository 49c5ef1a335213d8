#!/usr/bin/env bash
# Registers a service's task definition again with one environment variable changed, and prints its ARN.
# The service is not changed. Needs the AWS CLI and jq.
#
#   ecs-revision.sh production shop TABLE_NAME orders_v2
set -euo pipefail

if (($# != 4)); then
    echo "usage: ecs-revision.sh CLUSTER SERVICE VARIABLE TABLE" >&2
    exit 2
fi
cluster=$1 service=$2 variable=$3 table=$4

current=$(aws ecs describe-services --cluster "$cluster" --services "$service" \
    --query 'services[0].taskDefinition' --output text)
described=$(aws ecs describe-task-definition --task-definition "$current" --include TAGS --output json)
if ! jq -e --arg name "$variable" 'any(.taskDefinition.containerDefinitions[].environment[]?; .name == $name)' \
    <<<"$described" >/dev/null; then
    echo "no container of $current has a variable $variable" >&2
    exit 1
fi

# The other variables may be secrets, so they stay off the command line. ECS refuses an empty list of tags.
request=$(mktemp)
trap 'rm -f "$request"' EXIT
jq --arg name "$variable" --arg table "$table" '
    .taskDefinition + if (.tags | length) > 0 then {tags} else {} end
    | del(.taskDefinitionArn, .revision, .status, .requiresAttributes, .compatibilities,
          .registeredAt, .registeredBy, .deregisteredAt)
    | (.containerDefinitions[].environment[]? | select(.name == $name) | .value) = $table' \
    <<<"$described" >"$request"
aws ecs register-task-definition --cli-input-json "file://$request" \
    --query taskDefinition.taskDefinitionArn --output text

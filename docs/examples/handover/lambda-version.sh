#!/usr/bin/env bash
# Publishes a version of a function with one environment variable changed, and prints its number. No alias moves.
# A version is made from $LATEST, which keeps the change, and must have the alias's code. Needs the AWS CLI and jq.
#
#   lambda-version.sh shop live TABLE_NAME orders_v2
set -euo pipefail

if (($# != 4)); then
    echo "usage: lambda-version.sh FUNCTION ALIAS VARIABLE TABLE" >&2
    exit 2
fi
function=$1 alias=$2 variable=$3 table=$4

latest=$(aws lambda get-function-configuration --function-name "$function" --output json)
code=$(aws lambda get-function-configuration --function-name "$function" --qualifier "$alias" \
    --query CodeSha256 --output text)
if ! jq -e --arg code "$code" '.CodeSha256 == $code' <<<"$latest" >/dev/null; then
    echo "$function has newer code than its alias $alias, and the switch would deploy it" >&2
    exit 1
fi
if ! jq -e --arg name "$variable" '.Environment.Variables[$name]' <<<"$latest" >/dev/null; then
    echo "$function has no variable $variable, or it may not be read" >&2
    exit 1
fi

# The other variables may be secrets, so they stay off the command line.
environment=$(mktemp)
trap 'rm -f "$environment"' EXIT
jq --arg name "$variable" --arg table "$table" '{Variables: (.Environment.Variables | .[$name] = $table)}' \
    <<<"$latest" >"$environment"
aws lambda update-function-configuration --function-name "$function" --environment "file://$environment" >/dev/null
aws lambda wait function-updated --function-name "$function"
aws lambda publish-version --function-name "$function" --code-sha256 "$code" --query Version --output text

#!/usr/bin/env bash
# A tour of add-gsi on emulators at 127.0.0.1. It needs no AWS account, and never uses one.
#
# On Debian or Ubuntu it installs what is missing and builds the project; set ADD_GSI to use another binary.
# On a terminal it pauses between steps for DEMO_PAUSE seconds.
set -euo pipefail
# shellcheck source=tests/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../tests/setup.sh"

ORDERS=500
bold='' plain='' pause=0
if [[ -t 1 ]]; then
    pause=${DEMO_PAUSE:-3}
    [[ -n ${NO_COLOR:-} ]] || bold=$'\e[1m' plain=$'\e[0m'
fi

step() {
    sleep "$pause"
    printf '\n%s== %s%s\n' "$bold" "$*" "$plain"
}

add-gsi() {
    printf '\n%s$ add-gsi %s%s\n' "$bold" "$*" "$plain"
    "$ADD_GSI" "$@"
}

# Succeeds if the command is refused.
refused() {
    local status=0
    "$@" || status=$?
    ((status == 4))
}

shop() {
    python "$ROOT/docs/examples/demo_shop.py" "$@"
}

# Both helpers run until their standard input ends, so they cannot outlive this script.
start_emulators() {
    mkfifo "$HOME/urls"
    exec {emulators}> >(exec python "$ROOT/tests/behaviour/serve.py" >"$HOME/urls")
    emulators_pid=$!
    read -r moto dynalite <"$HOME/urls"
}

start_trading() {
    exec {trading}> >(shop trade "$1" "$ORDERS")
    trading_pid=$!
}

stop_trading() {
    exec {trading}>&-
    wait "$trading_pid"
    trading=''
}

clean_up() {
    [[ -z ${trading:-} ]] || stop_trading || true
    exec {emulators}>&-
    wait "$emulators_pid" || true
    rm -rf "$scratch"
}

if [[ -z ${ADD_GSI:-} ]]; then
    build "$BUILD"
    ADD_GSI=$BUILD/add-gsi
fi
need_emulators

# From here on, nothing can see the user's own AWS identity, settings or saved state.
unset "${!AWS_@}" XDG_STATE_HOME
scratch=$(mktemp -d)
export HOME=$scratch AWS_ACCESS_KEY_ID=demo AWS_SECRET_ACCESS_KEY=demo AWS_DEFAULT_REGION=us-east-1
export AWS_EC2_METADATA_DISABLED=true no_proxy=127.0.0.1 NO_PROXY=127.0.0.1
start_emulators
trap clean_up EXIT
export AWS_ENDPOINT_URL=$moto

step "1. A shop keeps its orders by customer, and wants them by status too. First, the plan."
shop seed orders "$ORDERS"
add-gsi plan orders --gsi by-status=status,created

step "2. A global index is added in place, and then counted."
add-gsi apply orders --gsi by-status=status,created

step "3. A local index needs a new table. While nobody writes, that is one command."
add-gsi apply orders --lsi by-time=created --offline --yes
add-gsi verify orders orders_v2

step "4. dynalite cannot add an index in place. add-gsi notices, and rebuilds instead."
export AWS_ENDPOINT_URL=$dynalite
shop seed orders "$ORDERS"
add-gsi apply orders --gsi by-status=status,created --yes
shop compare orders orders_v2
export AWS_ENDPOINT_URL=$moto

step "5. Back on moto, the shop is open on orders_v2, and that table is rebuilt under its writes."
start_trading orders_v2
add-gsi apply orders_v2 --lsi by-total=total --yes

step "6. Cutover is refused while the shop still writes."
refused add-gsi cutover orders_v2 --yes

step "7. The shop stops for a moment. Cutover takes the last changes, and boto3 checks the result."
stop_trading
add-gsi cutover orders_v2 --yes
shop compare orders_v2 orders_v3

step "That is the tour. No write was lost."

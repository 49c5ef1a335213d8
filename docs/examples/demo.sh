#!/usr/bin/env bash
# A tour of add-gsi on emulators at 127.0.0.1. It needs no AWS account, and never uses one.
#
# On Debian or Ubuntu it installs what is missing and builds the project; set ADD_GSI to use another binary.
# On a terminal it pauses between steps for DEMO_PAUSE seconds.
set -euo pipefail
# shellcheck source=tests/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../tests/setup.sh"

ORDERS=300
POLICY_LAG=1 # seconds until a change of policy is enforced; on AWS, up to 300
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
    local word line=''
    for word; do
        if [[ $word == *' '* ]]; then line+=" '$word'"; else line+=" $word"; fi
    done
    printf '\n%s$ add-gsi%s%s\n' "$bold" "$line" "$plain"
    "$ADD_GSI" "$@"
}

shop() {
    python "$ROOT/docs/examples/demo_shop.py" "$@"
}

# Both helpers run until their standard input ends, so they cannot outlive this script.
start_emulators() {
    mkfifo "$HOME/urls"
    exec {emulators}> >(exec python "$ROOT/tests/behaviour/serve.py" "$POLICY_LAG" >"$HOME/urls")
    emulators_pid=$!
    read -r moto dynalite <"$HOME/urls"
}

start_trading() {
    echo "$1" >shop.conf
    mkfifo opened
    exec {trading}> >(shop trade shop.conf opened)
    trading_pid=$!
    read -r <opened
}

stop_trading() {
    exec {trading}>&-
    trading=''
    wait "$trading_pid"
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
ADD_GSI=$(realpath "$(command -v "$ADD_GSI")")
need_emulators

# From here on, nothing can see the user's own AWS identity, settings or saved state.
unset "${!AWS_@}" XDG_STATE_HOME
scratch=$(mktemp -d)
export HOME=$scratch AWS_ACCESS_KEY_ID=demo AWS_SECRET_ACCESS_KEY=demo AWS_DEFAULT_REGION=us-east-1
export AWS_EC2_METADATA_DISABLED=true no_proxy=127.0.0.1 NO_PROXY=127.0.0.1
cd "$scratch"
start_emulators
trap clean_up EXIT
export AWS_ENDPOINT_URL=$moto

step "1. A shop keeps its orders by customer, and wants them by status too. First, the plan."
shop seed orders "$ORDERS"
add-gsi plan orders --gsi by-status=status,created

step "2. A global index is added in place, and then counted."
add-gsi apply orders --gsi by-status=status,created

step "3. dynalite cannot add an index in place, so add-gsi rebuilds the table. It has no streams, so nobody may write."
export AWS_ENDPOINT_URL=$dynalite
shop seed orders "$ORDERS"
add-gsi apply orders --gsi by-status=status,created --offline --yes
shop compare orders orders_v2
export AWS_ENDPOINT_URL=$moto

step "4. Back on moto, the shop opens. A local index needs a new table, which is built under the shop's writes."
start_trading orders
add-gsi apply orders --lsi by-time=created --fence-lead "$((POLICY_LAG + 1))s" --yes

step "5. The shop keeps running. Cutover fences it out of the old table, proves the new one, and moves it there."
# shellcheck disable=SC2016 # add-gsi sets the variable
switch='echo $ADD_GSI_TARGET >shop.conf'
add-gsi cutover orders --switch "$switch" --yes

step "6. Second thoughts. Revert brings the old table up to date, and another cutover moves the shop back."
add-gsi revert orders --yes
add-gsi cutover orders_v2 --switch "$switch" --yes

step "7. The shop closes, and holds its table against its own record of every write that was acknowledged."
stop_trading

step "That is the tour. No write was lost."

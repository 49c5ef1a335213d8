# shellcheck shell=bash
# Set-up that tests/run and docs/examples/demo.sh share, for Debian and Ubuntu. Source it.
#
# System packages come from apt, and only if they are missing. Everything else goes under build/tools at a
# pinned version, and is installed again when a pin changes.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
BUILD=$ROOT/build
TOOLS=$(realpath -m "$BUILD/tools") # so that a link to another checkout's tools does not reinstall them
JOBS=$(nproc)
PATH=$TOOLS/python/bin:$TOOLS/node_modules/.bin:$PATH

BUILD_PACKAGES=(gcc make libc6-dev cmake pkg-config ca-certificates libuv1-dev libcurl4-openssl-dev libssl-dev
    libjansson-dev libdeflate-dev libxxhash-dev libyaml-dev libexpat1-dev)
PYTHON_VERSION=3.12
PYTHON_TOOLS=(moto==5.1.22 flask==3.1.3 flask-cors==6.0.2 boto3==1.43.107 pytest==9.1.1 pytest-xdist==3.8.0
    jsonschema==4.26.0 pyyaml==6.0.3 ruff==0.16.9 mypy==1.20.0)
DYNALITE=dynalite@4.0.0

note() {
    printf '%s\n' "$*" >&2
}

have() {
    command -v "$1" >/dev/null
}

# Shows a command's output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) && return
    note "$output"
    note "This failed: $*"
    return 1
}

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

need_packages() {
    if ! have apt-get; then
        note "There is no apt-get here, so install the equivalents of these yourself: $*"
        return
    fi
    local package missing=()
    for package; do
        dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    note "Installing ${missing[*]}"
    # One unreachable source fails the update, yet the others may hold all that is needed.
    quietly as_root apt-get -o DPkg::Lock::Timeout=300 update || true
    quietly as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get -o DPkg::Lock::Timeout=300 install -y --no-install-recommends "${missing[@]}"
}

# once STAMP FUNCTION PIN... calls FUNCTION PIN... unless STAMP says that it has succeeded with these pins.
once() {
    local stamp=$1 install=$2
    shift 2
    [[ -f $stamp && $(<"$stamp") == "$TOOLS $*" ]] && return
    note "Installing $* under $TOOLS"
    mkdir -p "$TOOLS"
    "$install" "$@"
    echo "$TOOLS $*" >"$stamp"
}

conda_forge() {
    quietly micromamba "$@" --yes --override-channels --channel conda-forge
}

install_python_tools() {
    rm -rf "$TOOLS/python"
    if have micromamba; then
        conda_forge create --prefix "$TOOLS/python" "python=$PYTHON_VERSION" "$@"
    else
        need_packages python3 python3-venv
        quietly python3 -m venv "$TOOLS/python"
        quietly "$TOOLS/python/bin/pip" install "${@/#moto==/moto[server]==}"
    fi
    hash -r
}

install_from_npm() {
    have npm || need_packages nodejs npm
    quietly npm install --prefix "$TOOLS" --no-save --no-package-lock --no-audit --no-fund "$@"
}

# moto and dynalite, with boto3 and the Python test tools.
need_emulators() {
    once "$TOOLS/python/.pins" install_python_tools "${PYTHON_TOOLS[@]}"
    have node || need_packages nodejs
    once "$TOOLS/node_modules/.pins" install_from_npm "$DYNALITE"
}

# build FOLDER CMAKE_OPTION...
build() {
    local folder=$1
    shift
    need_packages "${BUILD_PACKAGES[@]}"
    note "Building in ${folder#"$ROOT"/}"
    quietly cmake -S "$ROOT" -B "$folder" "$@"
    quietly cmake --build "$folder" --parallel "$JOBS"
}

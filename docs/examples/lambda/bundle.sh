#!/usr/bin/env bash
# Zips add-gsi, the bootstrap, the curl and jq that it uses, and all of their libraries, for provided.al2023.
# The C library and its loader go too, so the zip runs on any Linux of the same architecture, such as EMR's.
#
#   bundle.sh build/add-gsi add-gsi.zip
set -euo pipefail

if (($# != 2)); then
    echo "usage: bundle.sh BINARY ZIP" >&2
    exit 2
fi
for tool in curl jq ldd zip; do
    command -v "$tool" >/dev/null || { echo "bundle.sh: install $tool first" >&2 && exit 1; }
done
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/root
# Not lib/, which Lambda puts on every program's library path.
mkdir -p "$root/bin" "$root/libexec"

# add NAME PROGRAM
add() {
    local libraries loader
    libraries=$(ldd "$2")
    if grep 'not found' <<<"$libraries" >&2; then
        exit 1
    fi
    install -m 755 "$2" "$root/libexec/$1"
    sed -n 's|.* => \(/.*\) (0x.*|\1|p' <<<"$libraries" | xargs -d '\n' install -m 644 -t "$root/libexec"
    loader=$(sed -n 's|^[[:space:]]*\(/[^ ]*\) .*(0x.*|\1|p' <<<"$libraries")
    install -m 755 "$loader" "$root/libexec/ld.so"

    install -m 755 /dev/stdin "$root/bin/$1" <<'WRAPPER'
#!/bin/sh
# libcurl looks for certificates where the system that built it keeps them. Amazon Linux keeps them here.
certificates=/etc/pki/tls/certs/ca-bundle.crt
[ ! -f $certificates ] || export AWS_CA_BUNDLE="${AWS_CA_BUNDLE:-$certificates}"
libexec=$(dirname "$(readlink -f "$0")")/../libexec
exec "$libexec/ld.so" --library-path "$libexec" "$libexec/${0##*/}" "$@"
WRAPPER
}

add add-gsi "$1"
add curl "$(command -v curl)"
add jq "$(command -v jq)"
install -m 755 "$(dirname "$0")/bootstrap" "$root"
chmod -R a+rX "$root"
(cd "$root" && zip -qr ../bundle.zip .)
mv "$work/bundle.zip" "$2"

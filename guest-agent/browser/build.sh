#!/usr/bin/env bash
# Makes the browser's client in the folder OUT. Links to the cached steps are left in WORK.
set -euo pipefail
[ $# = 2 ] || { echo "usage: $0 OUT WORK" >&2 && exit 2; }
out=$(realpath -m "$1")
WORK=$(realpath -m "$2")
export WORK
cd "$(dirname "$0")"
cached=../../scripts/cached.sh

for tool in apt-get clang wasm-ld dpkg-source npm; do
    command -v $tool >/dev/null && continue
    echo "The browser's client needs $tool. On Debian, run scripts/packages.sh build. To build" \
        "without it and the gateway, set CMake's EVENWIRE_GATEWAY to OFF." >&2
    exit 1
done

# shellcheck disable=SC2016
{
    $cached "$WORK/wasm-libraries" \
        'cat recipe/{flags.sh,libraries.sh,expat_config.h}
        dpkg-query --show clang wasi-libc node-llhttp lib{expat1,brotli}-dev' \
        'recipe/libraries.sh "$OUT"'
    $cached "$WORK/client-tools" 'cat package*.json' \
        'mkdir "$OUT" && cp package*.json "$OUT" &&
        npm ci --silent --no-audit --no-fund --ignore-scripts --prefix "$OUT"'
    $cached "$WORK/client" \
        'readlink "$WORK"/{wasm-libraries,client-tools}
        find . ../http ../reader ../../hypervisor-core/tunnel -type f | sort | xargs sha256sum' \
        'recipe/client.sh "$OUT" "$WORK"/{wasm-libraries,client-tools}'
}
rm -rf "$out" && mkdir -p "$out" && cp "$WORK"/client/* "$out"

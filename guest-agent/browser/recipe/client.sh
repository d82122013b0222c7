#!/usr/bin/env bash
# Builds the browser's client into the folder OUT, from the LIBRARIES and the script's TOOLS.
set -euo pipefail
export LC_ALL=C
recipe=$(dirname "$(realpath "$0")")
# shellcheck source=guest-agent/browser/recipe/flags.sh
. "$recipe/flags.sh"
out=$1 libraries=$2 tools=$3 work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$recipe/../../.."

mapfile -t sources < <(find hypervisor-core/tunnel guest-agent/{http,reader,browser} -name '*.c' \
    -not -name libcrypto.c | sort)
# The stack comes first in memory, so that overflowing it stops the module.
clang "${flags[@]}" -Wall -Wextra -Wconversion -Wno-missing-field-initializers -Werror \
    -isystem "$libraries/include" -Ihypervisor-core -Iguest-agent "${sources[@]}" "$libraries"/*.o \
    -mexec-model=reactor -Wl,--strip-all,--compress-relocations,--stack-first,-z,stack-size=1048576 \
    -o "$work/client.wasm"

mkdir -p "$out"
NODE_PATH=$tools/node_modules node "$recipe/scripts.cjs" "$work/client.wasm" "$out"
cat "$libraries/copyright" /usr/share/doc/{node-llhttp,wasi-libc}/copyright \
    "$tools/node_modules/tough-cookie/LICENSE" >"$out/copyright"
{
    dpkg-query --show --showformat '${Package}_${Version}\n' clang lld wasi-libc node-llhttp
    cat "$libraries/versions"
    echo
    cd "$out" && sha256sum boot.html worker.js client-*.wasm
} >"$out/build.txt"

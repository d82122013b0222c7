#!/usr/bin/env bash
# Compiles the libraries of the browser's client for WebAssembly, from this system's source packages.
# It leaves objects, their headers and the packages' versions in the folder OUT.
set -euo pipefail
recipe=$(dirname "$(realpath "$0")")
# shellcheck source=guest-agent/browser/recipe/flags.sh
. "$recipe/flags.sh"
out=$1 work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$out/include/sys"
cd "$work"

for name in brotli expat libsodium; do
    OUT=$work/$name-source "$recipe/../../../scripts/debian-source.sh" --fill $name
    echo "${name}_$(dpkg-parsechangelog -l $name-source/debian/changelog -S Version)" >>"$out/versions"
    cat $name-source/debian/copyright >>"$out/copyright"
done
mv brotli-source/c brotli && mv expat-source/expat/lib expat && mv libsodium-source/src/libsodium sodium

cp -r brotli/include/brotli sodium/include/sodium expat/expat{,_external}.h \
    /usr/share/include/llhttp/llhttp.h "$out/include"
cp "/usr/include/$(cc -print-multiarch)/sys/queue.h" "$out/include/sys"

cd "$out"
compile() { clang "${flags[@]}" -w -c -Iinclude "-ffile-prefix-map=$work=." "$@"; }
compile /usr/share/llhttp/{llhttp,api,http}.c
compile "$work"/brotli/{common,dec}/*.c
compile "-I$recipe" "$work"/expat/xml{parse,role,tok}.c
sodium=(-DCONFIGURED -DNATIVE_LITTLE_ENDIAN -DHAVE_INLINE_ASM -D_WASI_EMULATED_SIGNAL -Iinclude/sodium)
compile "${sodium[@]}" "$work"/sodium/{sodium/utils,crypto_verify/sodium/verify}.c \
    "$work"/sodium/crypto_{auth/hmacsha256,hash/sha256/cp,core/ed25519/ref10}/*.c \
    "$work"/sodium/crypto_scalarmult/curve25519/{,ref10/}*.c
# Every cell passes through these, so they are compiled for speed.
compile "${sodium[@]}" -O3 "$work"/sodium/crypto_aead/chacha20poly1305/*/*.c \
    "$work"/sodium/crypto_stream/chacha20/{,ref/}*.c \
    "$work"/sodium/crypto_onetimeauth/poly1305/{,donna/}*.c

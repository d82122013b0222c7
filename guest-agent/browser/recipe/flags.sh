# shellcheck shell=bash disable=SC2034
# How all of the module's C is compiled. Debian's clang would also search Linux's headers.
flags=(--target=wasm32-wasi -nostdlibinc -isystem /usr/include/wasm32-wasi -mbulk-memory
    -D_GNU_SOURCE -DNDEBUG -DLLHTTP_STRICT_MODE=1 -flto -Oz)

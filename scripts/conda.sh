#!/bin/sh
# Makes LINK lead to a cached environment that holds these packages from conda-forge.
set -eu
[ $# -gt 1 ] || { echo "usage: $0 LINK NAME=VERSION..." >&2 && exit 2; }
link=$1
shift
command -v micromamba >/dev/null || { echo "Install micromamba, to get $*." >&2 && exit 1; }
exec "$(dirname "$0")/cached.sh" "$link" true \
    "micromamba create -q -y -p \"\$OUT\" --override-channels -c conda-forge $*"

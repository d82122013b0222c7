#!/bin/sh
# Makes LINK lead to a cached copy of a Debian source package, unpacked and with its patches.
# With --fill in place of LINK, it unpacks a fresh copy as the folder $OUT.
# It needs no root, and leaves the machine's own apt settings and lists alone.
set -eu
[ $# = 2 ] || { echo "usage: $0 LINK PACKAGE" >&2 && exit 2; }

fetch() {
    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
    mkdir -p "$work/sources" "$work/lists/partial" "$work/cache" "$work/files"
    for file in /etc/apt/sources.list /etc/apt/sources.list.d/*; do
        [ ! -f "$file" ] ||
            sed 's/^deb /deb-src /; s/^Types:.*/Types: deb-src/' "$file" >"$work/sources/${file##*/}"
    done
    cd "$work/files"
    set -- -qq -o APT::Sandbox::User="$(id -un)" -o Dir::Etc::SourceList=/dev/null \
        -o Dir::Etc::SourceParts="$work/sources" -o Dir::State::Lists="$work/lists" \
        -o Dir::Cache="$work/cache"
    # A third party's repository may have no sources, which makes the update report a failure.
    apt-get "$@" update >"$work/log" 2>&1 || true
    apt-get "$@" source --only-source "$package" >>"$work/log" 2>&1 || {
        cat "$work/log" >&2
        echo "$0: cannot download the source of $package." >&2
        exit 1
    }
    mv ./*/ "$OUT"
}

package=$2
if [ "$1" = --fill ]; then
    fetch
    exit
fi
SCRIPT=$(realpath "$0")
export SCRIPT
# shellcheck disable=SC2016 # cached.sh expands these.
exec "$(dirname "$0")/cached.sh" "$1" 'cat "$SCRIPT" /etc/os-release' "\"\$SCRIPT\" --fill $package"

#!/bin/sh
# Makes LINK lead to a cached copy of the upstream tree in a Debian source package, with no patches.
# With --fill in place of LINK, it unpacks the whole package into $OUT, with Debian's patches.
# With --fill in place of LINK, it unpacks a fresh copy as the folder $OUT.
# It needs no root, and leaves the machine's own apt settings and lists alone.
set -eu
[ $# = 2 ] || { echo "usage: $0 LINK PACKAGE" >&2 && exit 2; }

fetch() {
    only=${1:-}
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
    apt-get "$@" source ${only:+"$only"} --only-source "$package" >>"$work/log" 2>&1 || {
        cat "$work/log" >&2
        echo "$0: cannot download the source of $package." >&2
        exit 1
    }
}

package=$2
case $1 in
--fill)
    fetch
    mv ./*/ "$OUT"
    exit
    ;;
--upstream)
    fetch --tar-only
    mkdir "$OUT"
    tar --extract --no-same-owner --strip-components=1 --directory "$OUT" --file ./*.orig.tar.*z*
    exit
    ;;
esac
SCRIPT=$(realpath "$0")
export SCRIPT
# shellcheck disable=SC2016 # cached.sh expands these.
exec "$(dirname "$0")/cached.sh" "$1" 'cat "$SCRIPT" /etc/os-release' "\"\$SCRIPT\" --upstream $package"

#!/bin/sh
# Installs the system packages that the named groups need and this machine lacks.
set -eu
PATH=$PATH:/usr/sbin:/usr/local/sbin

# Group, Debian package, and what shows that it is there: a command, a header or a path.
# A fourth word limits the package to that kind of processor.
needs() {
    cat "$(dirname "$0")"/packages/*.txt
}

present() {
    case $1 in
    /*) for path in $1; do [ -e "$path" ] && return; done; false ;;
    *.h) echo "#include <$1>" | cc -E - >/dev/null 2>&1 ;;
    *) command -v "$1" >/dev/null ;;
    esac
}

missing() {
    needs | while read -r group package evidence machine; do
        [ -z "$machine" ] || [ "$machine" = "$(uname -m)" ] || continue
        case " $* " in *" $group "*) present "$evidence" || echo "$package" ;; esac
    done | sort -u | xargs
}

install() {
    command -v apt-get >/dev/null || return
    sudo=
    [ "$(id -u)" = 0 ] || sudo=sudo
    [ -z "$sudo" ] || command -v sudo >/dev/null || return
    echo "Installing: $*"
    $sudo apt-get -qq -o DPkg::Lock::Timeout=300 update || true
    # The tests start their own servers. Slim images leave out the manual that one of them serves.
    $sudo env DEBIAN_FRONTEND=noninteractive RUNLEVEL=1 apt-get -qq -y --no-install-recommends \
        -o DPkg::Lock::Timeout=300 -o 'DPkg::Options::=--path-include=/usr/share/doc/postgresql*' \
        install "$@" >/dev/null
}

wanted=$(missing "$@")
[ -n "$wanted" ] || exit 0
# Two runs at once would contend for apt's lists, and apt does not wait for those.
exec 9<"$0"
flock 9
# shellcheck disable=SC2086
install $wanted 9<&- || true
wanted=$(missing "$@")
[ -n "$wanted" ] || exit 0
if [ "$*" = demo ]; then
    echo "Could not install $wanted. Without nginx, the demo uses Python's HTTP server." >&2
    echo "Without nginx or bubblewrap, its hosts take no published sites." >&2
    echo "Without Chromium, nothing can find what a site's scripts load." >&2
    exit 0
fi
echo "Could not install: $wanted" >&2
echo "Those are Debian's names. Install them, or your system's like, and run make again." >&2
exit 1

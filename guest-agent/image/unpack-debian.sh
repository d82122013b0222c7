#!/bin/sh
# Unpacks Debian packages into a new folder. Installing them would change how this machine boots.
set -eu
[ $# -gt 1 ] || { echo "usage: $0 FOLDER PACKAGE..." >&2 && exit 2; }
folder=$1
shift

mkdir -p "$(dirname "$folder")"
work=$(mktemp -d "$folder.XXXXXX")
trap 'rm -rf "$work"' EXIT
# The lists may be missing, or name versions that have since been replaced.
(cd "$work" && apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$@") || {
    echo "$0: cannot download $*. Run \`apt-get update\`, and try again." >&2
    exit 1
}
for package in "$work"/*.deb; do dpkg-deb --extract "$package" "$work/root"; done
rm -rf "$folder"
mv "$work/root" "$folder"

#!/bin/sh
# Puts Debian's kernel in a folder: `vmlinux`, and its modules under lib/modules.
set -eu
[ $# = 1 ] || { echo "usage: $0 FOLDER" >&2 && exit 2; }
PATH=$PATH:/usr/sbin:/sbin

package=$(apt-cache depends linux-image-amd64 | sed -n 's/^ *Depends: \(linux-image-.*\)/\1/p')
version=${package#linux-image-}
"$(dirname "$0")/unpack-debian.sh" "$1" "${package:-linux-image-amd64}"
depmod --basedir "$1" "$version"

# A kernel that need not unpack itself saves an emulated guest most of its boot.
packed=$1/boot/vmlinuz-$version
offset=$(LC_ALL=C grep -abo -m 1 "$(printf '\3757zXZ')" "$packed" | head -n 1 | cut -d : -f 1)
tail -c "+$((offset + 1))" "$packed" | xz --decompress --single-stream >"$1/vmlinux.partial"
mv "$1/vmlinux.partial" "$1/vmlinux"

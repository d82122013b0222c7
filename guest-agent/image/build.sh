#!/bin/sh
# Builds a small guest image for `evenwire host run --vm-image`: a kernel, and an initrd that holds
# BusyBox and gpace. It needs no root. docs/reference/hosts.md describes the result.
set -eu

usage() {
    echo "usage: $0 --gpace FILE --kernel FILE --modules DIR [--module NAME]... [--files DIR]..." \
        "IMAGE" >&2
    exit 2
}

fail() {
    echo "$0: $*" >&2
    exit 1
}

install_static() {
    [ -x "$1" ] || fail "there is no program $1. $2"
    ! ldd "$1" >/dev/null 2>&1 || fail "$1 is not linked statically. $2"
    install -m 755 "$1" "$root/bin/$3"
}

# A line of modules.dep names a module's file, and then those of all that it needs.
install_module() {
    line=$(grep "/$1\.ko[.a-z]*:" "$modules/modules.dep") || {
        grep -q "/$1\.ko" "$modules/modules.builtin" || fail "$modules has no module $1"
        return
    }
    for file in $(echo "$line" | tr -d :); do
        install -D -m 644 "$modules/$file" "$root/lib/modules/$version/$file"
        grep "^$file:" "$modules/modules.dep" >>"$work/modules.dep"
    done
    echo "$1" >>"$root/etc/modules"
}

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/root
gpace='' kernel='' modules=''
wanted="button evdev virtio_pci virtio_blk virtio_net virtio-rng"
wanted="$wanted xen-gntalloc xen-blkfront xen-netfront"
umask 022
mkdir -p "$root/bin" "$root/dev" "$root/proc" "$root/run" "$root/srv" "$root/sys" "$root/tmp"
cp -R "$(dirname "$0")/root/." "$root"

while [ $# -gt 1 ]; do
    case $1 in
    --gpace) gpace=$2 ;;
    --kernel) kernel=$2 ;;
    --modules) modules=$2 ;;
    --module) wanted="$wanted $2" ;;
    --files) cp -RP --preserve=mode --remove-destination -- "$2/." "$root" ;;
    *) usage ;;
    esac
    shift 2
done
[ $# = 1 ] || usage
case $1 in -*) usage ;; esac
if [ -z "$gpace" ] || [ -z "$kernel" ] || [ -z "$modules" ]; then usage; fi
[ -f "$modules/modules.dep" ] || fail "$modules has no modules.dep. Name lib/modules/VERSION."

install_static "$(command -v busybox || echo busybox)" "Install busybox-static." busybox
install_static "$gpace" "Run \`make static\`." gpace
ln -s bin/busybox "$root/init"
ln -s busybox "$root/bin/sh"
ln -s bin "$root/sbin"

version=$(basename "$modules")
mkdir -p "$root/lib/modules/$version"
touch "$work/modules.dep" "$root/etc/modules"
for module in $wanted; do install_module "$module"; done
sort -u "$work/modules.dep" >"$root/lib/modules/$version/modules.dep"

(cd "$root" && find . | sort | busybox cpio -o -H newc -R 0:0 >"$work/initrd" 2>"$work/log") ||
    fail "cannot pack the initrd: $(cat "$work/log")"
mkdir -p "$1"
install -m 644 "$kernel" "$1/kernel"
install -m 600 "$work/initrd" "$1/initrd"
echo "quiet panic=-1" >"$1/cmdline"

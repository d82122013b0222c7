#!/bin/sh
# Makes a qcow2 image that a BIOS boots, from a Debian root that has a kernel and grub-pc-bin.
# It needs root to keep the files' owners, but mounts nothing. docs/dynamic-sites.md uses it.
set -eu
[ $# = 2 ] || { echo "usage: $0 ROOT IMAGE" >&2 && exit 2; }
root=$1 image=$2
PATH=$PATH:/usr/sbin:/sbin
grub=$root/usr/lib/grub/i386-pc
for needed in "$root/vmlinuz" "$grub/boot.img"; do
    [ -e "$needed" ] || { echo "$0: there is no $needed. Install a kernel and grub-pc-bin." >&2 && exit 1; }
done

disk=$(mktemp "$image.XXXXXX")
trap 'rm -f "$disk"' EXIT

echo 'LABEL=root / ext4 defaults 0 1' >"$root/etc/fstab"
# The root was given the name and the name servers of the machine that built it.
echo localhost >"$root/etc/hostname"
echo '127.0.0.1 localhost' >"$root/etc/hosts"
: >"$root/etc/resolv.conf"
# Each guest makes an ID of its own at its first boot.
: >"$root/etc/machine-id"

mkdir -p "$root/boot/grub"
cp -R "$grub" "$root/boot/grub"
cat >"$root/boot/grub/grub.cfg" <<'END'
linux /vmlinuz root=LABEL=root ro console=ttyS0 quiet
initrd /initrd.img
boot
END
chroot "$root" grub-mkimage --format i386-pc --prefix '(hd0,msdos1)/boot/grub' \
    --output /boot/grub/i386-pc/core.img biosdisk part_msdos ext2

# The partition starts at 1 MiB. cloud-init grows it to the size of the guest's disk.
used_mb=$(du --summarize --block-size=1M "$root" | cut -f 1)
size_mb=$((used_mb * 5 / 4 + 256))
truncate --size $((size_mb + 1))M "$disk"
echo '2048,,L,*' | sfdisk --quiet "$disk"
mke2fs -q -t ext4 -L root -E offset=1048576 -d "$root" "$disk" "${size_mb}M"
# GRUB's first stage goes before the partition table, and its second in the gap after it.
dd if="$grub/boot.img" of="$disk" bs=440 count=1 conv=notrunc status=none
dd if="$root/boot/grub/i386-pc/core.img" of="$disk" bs=512 seek=1 conv=notrunc status=none
qemu-img convert -f raw -O qcow2 "$disk" "$image"

#!/bin/sh
# Makes this machine a HyPace host, from the files beside this script. If that takes a reboot, it
# makes $reboot_wanted and stops; run it again afterwards. When done, it removes its folder.
set -eu
cd "$(dirname "$0")"
export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 PATH="$PATH:/usr/sbin:/sbin"

reboot_wanted=/run/evenwire-reboot-wanted
boot_changed=/run/evenwire-boot-changed
installed=/etc/evenwire/package.sha256
drop_ins=/etc/systemd/system/evenwire-host.service.d
# It must sort after Debian's xen.cfg and the cloud images' files.
grub_file=/etc/default/grub.d/zz-evenwire.cfg

# Settings are data. They are never sourced or evaluated.
setting() {
    sed -n "s/^$1=//p" settings
}

die() {
    echo "evenwire: $*" >&2
    exit 1
}

apt_get() {
    apt-get -q -y -o DPkg::Lock::Timeout=600 -o DPkg::Options::=--force-confold \
        -o DPkg::Use-Pty=0 --no-install-recommends "$@"
}

is_installed() {
    for package; do
        [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || return
    done
}

fetch_package() {
    rm -f package.deb
    if [ -n "$(setting package_url)" ]; then
        /usr/lib/apt/apt-helper -o Acquire::Retries=5 -o APT::Sandbox::User=root \
            download-file "$(setting package_url)" "$PWD/package.deb" ||
            die "Could not download package.url."
    else
        base64 -d package.base64 >package.deb
    fi
    found=$(sha256sum package.deb | cut -d ' ' -f 1)
    [ "$found" = "$(setting package_sha256)" ] ||
        die "The package's SHA-256 is $found, which is not package.sha256. Nothing was installed."
}

# shellcheck disable=SC2046 # The list of packages is the module's own.
install_packages() {
    if setting package_sha256 | cmp -s - $installed &&
        is_installed evenwire-host $(setting packages); then
        return
    fi
    fetch_package
    apt_get update
    # Published sites need only the program, and Debian would also start a server on port 80.
    is_installed nginx || systemctl mask --quiet nginx.service
    apt_get -o APT::Sandbox::User=root --allow-downgrades install ./package.deb $(setting packages)
    setting package_sha256 >$installed
}

configure_agent() {
    install -m 644 host.toml /etc/evenwire/
    install -m 600 join-token /etc/evenwire/
    if grep -q . ca.pem; then install -m 644 ca.pem /etc/evenwire/; fi
    mkdir -p $drop_ins
    rm -f $drop_ins/hypervisor.conf $drop_ins/gate.conf $drop_ins/turns.conf
    if [ -n "$(setting privileges)" ]; then
        ln -s "/usr/share/evenwire-host/$(setting privileges).conf" $drop_ins/hypervisor.conf
    fi
    for name in $(setting drop_ins); do
        ln -s "/usr/share/evenwire-host/$name.conf" $drop_ins/
    done
    systemctl daemon-reload
}

configure_boot() {
    linux=$(setting linux_arguments) xen=$(setting xen_arguments)
    {
        [ -z "$linux" ] || echo "GRUB_CMDLINE_LINUX=\"\$GRUB_CMDLINE_LINUX $linux\""
        [ -z "$xen" ] || echo "GRUB_CMDLINE_XEN=\"\$GRUB_CMDLINE_XEN $xen\""
    } >grub.cfg
    [ -s grub.cfg ] || [ -e $grub_file ] || [ -e $boot_changed ] || return 0
    ! cmp -s grub.cfg $grub_file || [ -e $boot_changed ] || return 0
    command -v update-grub >/dev/null || die "hypace_cpus, min_run_cpus and Xen need a machine that boots with GRUB."
    touch $boot_changed
    if [ -s grub.cfg ]; then install -D -m 644 grub.cfg $grub_file; else rm -f $grub_file; fi
    update-grub
    [ "$(setting reboot)" = true ] ||
        die "The boot settings changed, and reboot is false. Reboot the machine, and apply again."
    touch $reboot_wanted
    echo "evenwire: The boot settings changed, so the machine will reboot."
    exit 0
}

verify_boot() {
    for argument in $(setting linux_arguments); do
        grep -qwF -- "$argument" /proc/cmdline ||
            die "The kernel started without $argument. Run update-grub, see that it boots from GRUB, and reboot."
    done
}

start_agent() {
    evenwire host check
    systemctl enable --quiet evenwire-host.service
    if ! systemctl restart evenwire-host.service; then
        journalctl --no-pager --lines 20 --unit evenwire-host.service >&2
        die "The agent did not start."
    fi
    evenwire host check --wait 120
    rm /etc/evenwire/join-token
}

if [ ! -d /run/systemd/system ] || ! command -v apt-get >/dev/null; then
    die "This is not a Debian or Ubuntu machine that runs systemd."
fi
for cpu in $(setting existing_cpus); do
    [ -d "/sys/devices/system/cpu/cpu$cpu" ] ||
        die "hypace_cpus or min_run_cpus names CPU $cpu, which this machine lacks."
    if setting linux_arguments | grep -qw nosmt; then
        first=$(sed 's/[,-].*//' "/sys/devices/system/cpu/cpu$cpu/topology/thread_siblings_list")
        [ "$first" = "$cpu" ] ||
            die "min_run_us turns hyperthreads off, and CPU $cpu with them. Name CPU $first instead."
    fi
done
install_packages
configure_agent
configure_boot
verify_boot
start_agent
rm -r "$PWD"

#!/bin/sh
# Makes this machine a gateway, from the files beside this script. When done, it removes its folder.
set -eu
cd "$(dirname "$0")"
export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 PATH="$PATH:/usr/sbin:/sbin"

etc=/etc/evenwire-gateway
drop_in=/etc/systemd/system/evenwire-gateway.service.d/cpus.conf
patience_s=60

# The plan is data. It is never sourced or evaluated.
planned() {
    sed -n "s/^$1=//p" plan
}

die() {
    echo "evenwire: $*" >&2
    exit 1
}

apt_get() {
    apt-get -q -y -o DPkg::Lock::Timeout=600 -o DPkg::Options::=--force-confold \
        -o DPkg::Use-Pty=0 -o APT::Sandbox::User=root --no-install-recommends "$@"
}

# A clean machine may have neither curl nor wget.
download() {
    rm -f "$2"
    /usr/lib/apt/apt-helper -o APT::Sandbox::User=root -o "$3" download-file "$1" "$PWD/$2"
}

install_package() {
    if planned package_sha256 | cmp -s - $etc/package.sha256 && [ -x /usr/bin/evenwire-gateway ]; then
        return
    fi
    if [ -n "$(planned package_url)" ]; then
        download "$(planned package_url)" package.deb Acquire::Retries=5 ||
            die "Could not download package.url."
    else
        base64 -d package.base64 >package.deb
    fi
    found=$(sha256sum package.deb | cut -d ' ' -f 1)
    [ "$found" = "$(planned package_sha256)" ] ||
        die "The package's SHA-256 is $found, which is not package.sha256. Nothing was installed."
    [ "$(dpkg-deb --field package.deb Package)" = evenwire-gateway ] ||
        die "The package is not evenwire-gateway. Nothing was installed."
    apt_get update
    apt_get --allow-downgrades --reinstall install ./package.deb
    planned package_sha256 >$etc/package.sha256
}

configure() {
    install -m 644 settings $etc/
    install -m 600 token $etc/
    for file in ca.pem cert.pem key.pem; do
        rm -f $etc/$file
        if grep -q . $file; then install -m 640 -g evenwire-gateway $file $etc/; fi
    done
    rm -f $drop_in
    if [ -n "$(planned cpus)" ]; then
        printf '[Service]\nCPUAffinity=%s\n' "$(planned cpus)" >cpus.conf
        install -D -m 644 cpus.conf $drop_in
    fi
    systemctl daemon-reload
}

# /readyz would not show a wrong token, because a gateway also serves from its saved routes.
has_synced() {
    download "http://$(planned admin)/metrics" metrics Acquire::Retries=0 >/dev/null 2>&1 &&
        grep -q '^evenwire_gateway_last_sync_timestamp_seconds [1-9]' metrics
}

start() {
    systemctl enable --quiet evenwire-gateway.service
    systemctl restart evenwire-gateway.service || return
    # No proxy could reach this machine's own listener.
    export no_proxy
    no_proxy=$(planned admin | sed 's/:[0-9]*$//' | tr -d '[]')
    deadline=$(($(date +%s) + patience_s))
    until has_synced; do
        [ "$(date +%s)" -lt $deadline ] || return
        ! systemctl is-failed --quiet evenwire-gateway.service || return
        sleep 1
    done
}

if [ ! -d /run/systemd/system ] || ! command -v apt-get >/dev/null; then
    die "This is not a Debian or Ubuntu machine that runs systemd."
fi
for cpu in $(planned cpus); do
    [ -d "/sys/devices/system/cpu/cpu$cpu" ] || die "cpus names CPU $cpu, which this machine lacks."
done
install_package
configure
if ! start; then
    journalctl --no-pager --lines 20 --unit evenwire-gateway.service >&2
    die "The gateway did not start, or did not reach the control plane."
fi
rm -r "$PWD"

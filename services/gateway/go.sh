#!/bin/sh
# Runs Go in the gateway's module, with the settings of every build. One set of settings means that
# building, vetting and testing compile the dependencies once, and that a build can be repeated.
set -eu
cd "$(dirname "$0")"
needed=1.26
fetched=1.26.8
advice="Install Go $needed or later, and put it on PATH."

is_new_enough() {
    version=$(cd / && GOTOOLCHAIN=local "$1" env GOVERSION)
    printf '%s\n' "go$needed" "$version" | sort -C -V
}

# Go's releases are modules too. So an old Go, such as Debian 12's, can fetch a new one, and checks
# it against Go's checksum database as it does any module.
fetch() {
    cd /
    toolchain=golang.org/toolchain@v0.0.1-go$fetched.$(go env GOHOSTOS)-$(go env GOHOSTARCH)
    go mod download "$toolchain" || return
    root=$(go env GOMODCACHE)/$toolchain
    chmod +x "$root"/bin/* "$root"/pkg/tool/*/* && echo "$root/bin/go"
}

command -v go >/dev/null || { echo "The gateway is written in Go. $advice" >&2 && exit 1; }
go=go
if ! is_new_enough go; then
    go=$(fetch) || { echo "$version is too old, and could not fetch Go $fetched. $advice" >&2 && exit 1; }
    unset GOROOT
fi
export CGO_ENABLED=0 GOFLAGS='-trimpath -buildvcs=false' GOTOOLCHAIN=local GOWORK=off
exec "$go" "$@"

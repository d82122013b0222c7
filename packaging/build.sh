#!/bin/sh
# Builds build/deb/evenwire-{host,gateway}_VERSION-REVISION_ARCH.deb and SHA256SUMS. See `make deb`.
set -eu
cd "$(dirname "$0")/.."
export SOURCE="$PWD"
version=$(sed -n 's/^version = "\(.*\)"/\1/p' pyproject.toml)-${DEB_REVISION:-1}
work=build/deb/work
go=services/gateway/go.sh

rm -rf $work/package $work/*.deb build/deb/*.deb
mkdir -p $work
cp -r packaging $work/package

# debhelper gives its steps an empty home folder, so whatever uses a cache is made before it runs.
scripts/debian-source.sh $work/wslay wslay
guest-agent/browser/build.sh $work/client $work/client-steps
$go build -ldflags=-s -o "$SOURCE/$work/evenwire-gateway" .

for library in node-llhttp libexpat1-dev libbrotli-dev libgumbo-dev zlib1g-dev; do
    cat /usr/share/doc/$library/copyright
done >>$work/package/debian/copyright
cat $work/wslay/COPYING >>$work/package/debian/copyright
{
    $go env GOROOT
    $go list -deps -f '{{with .Module}}{{if not .Main}}{{.Dir}}{{end}}{{end}}' . | sort -u
} | while read -r module; do
    printf '\n== %s ==\n\n' "${module##*/}"
    find "$module/" -maxdepth 1 \( -iname 'LICEN?E*' -o -name 'NOTICE*' \) -exec cat {} +
done >>$work/package/debian/evenwire-gateway.copyright
cat >$work/package/debian/changelog <<END
evenwire ($version) unstable; urgency=medium

  * Built by make deb.

 -- Evenwire <root@localhost>  $(date -R -d "@${SOURCE_DATE_EPOCH:-$(date +%s)}")
END
(cd $work/package && dpkg-buildpackage --build=binary --no-sign >../log 2>&1) || {
    tail -n 40 $work/log >&2
    exit 1
}
mv $work/*.deb build/deb/
cd build/deb
sha256sum -- *.deb | tee SHA256SUMS

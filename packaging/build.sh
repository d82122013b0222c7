#!/bin/sh
# Builds build/deb/evenwire-host_VERSION-REVISION_ARCH.deb and its SHA256SUMS. See `make deb`.
set -eu
cd "$(dirname "$0")/.."
export SOURCE="$PWD"
version=$(sed -n 's/^version = "\(.*\)"/\1/p' pyproject.toml)-${DEB_REVISION:-1}
work=build/deb/work

rm -rf $work/package $work/*.deb build/deb/*.deb
mkdir -p $work
cp -r packaging $work/package
for library in node-llhttp libexpat1-dev libbrotli-dev libgumbo-dev zlib1g-dev; do
    cat /usr/share/doc/$library/copyright
done >>$work/package/debian/copyright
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

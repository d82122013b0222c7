#!/usr/bin/env bash
# Makes LINK lead to a folder in the cache, and fills that folder only if its inputs are new.
#
# INPUTS is a shell command that prints everything that the folder's content depends on.
# FILL is a shell command that makes the folder $OUT. Nothing may change the folder afterwards.
set -euo pipefail
[ $# = 3 ] || { echo "usage: $0 LINK INPUTS FILL" >&2 && exit 2; }
link=$1 inputs=$2 fill=$3
cache=${XDG_CACHE_HOME:-$HOME/.cache}/evenwire
unused_days=14

# Removes each folder that has not been asked for lately, unless it is being asked for now.
prune() {
    find "$cache" -maxdepth 1 -name '*.lock' -mtime "+$unused_days" | while read -r lock; do
        flock --nonblock "$lock" rm -rf "${lock%.lock}.whole" "${lock%.lock}" || true
    done
}

key=$({ uname -m && printf '%s\0' "$inputs" "$fill" && bash -euo pipefail -c "$inputs"; } | sha256sum)
mkdir -p "$cache" "$(dirname "$link")"
OUT=$(realpath "$cache")/$(basename "$link")-${key:0:20}
export OUT

# FILL inherits the lock, so a FILL that outlives this script still keeps others out.
exec 9>"$OUT.lock"
flock 9
if [ ! -e "$OUT.whole" ] || [ ! -d "$OUT" ]; then
    prune
    # The folder is filled where it will stay, because an environment holds its own path.
    rm -rf "$OUT.whole" "$OUT"
    bash -euo pipefail -c "$fill"
    touch "$OUT.whole"
fi
[ -L "$link" ] || rm -rf "$link"
ln -sfn "$OUT" "$link"

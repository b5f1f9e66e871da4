#!/bin/sh
# Installs the last commit outside the checkout, with no extras: from a git URL, and from a bundle with no index. Each
# copy must hold no jax, and must turn a simulated bridge into posteriors. The bundle then upgrades a running 0.1.0.
set -eu
checkout=$(cd "$(dirname "$0")/../.." && pwd)
scratch=$(mktemp -d)
export ROOT="$scratch/root" SYSTEMCTL="$checkout/tests/service/systemctl.py"
trap '"$SYSTEMCTL" stop spanwatch.service; rm -rf "$scratch"' EXIT
cd "$scratch"
url=git+file://$checkout bin=$ROOT/opt/spanwatch/bin first_release=096a642

count() { "$bin/python" -c 'import sqlite3, sys; print(*sqlite3.connect(sys.argv[1], uri=True).execute(sys.argv[2]).fetchone())' \
    "file:$1/spanwatch.db?mode=ro" "select count(distinct window_start) from $2"; }

try_out() {
    if "$bin/python" -c 'import jax' 2>/dev/null; then echo "jax was installed" && exit 1; fi
    "$bin/spanwatch" init bridge >/dev/null
    sed -i 's/^speed = .*/speed = 100000\nduration_days = 0.125/' bridge/site.toml
    "$bin/spanwatch" run bridge/site.toml
    [ "$(count bridge/data verdicts)" = 6 ] && [ "$(count bridge/data stiffness)" -ge 4 ] || exit 1
    echo "ok $1: $(du -shL "$ROOT/opt/spanwatch" | cut -f1)"
    rm -rf bridge "$ROOT"
}

"$checkout/deploy/install.sh" --root "$ROOT" "$url" >/dev/null
try_out "from a git URL"
"$checkout/deploy/install.sh" --bundle bundle "$url" >/dev/null
bundle/deploy/install.sh --root "$ROOT" >/dev/null
try_out "from a bundle"

mkdir old && git -C "$checkout" archive $first_release | tar -x -C old
old/deploy/install.sh --root "$ROOT" >/dev/null
data=$ROOT/var/lib/spanwatch
sed -i "s|/var/lib/spanwatch|$data|; s|^# driver = |driver = |; s|^speed = .*|speed = 300|" "$ROOT/etc/spanwatch/site.toml"
cp old/daemon/spanwatch/demo/surrogate.onnx "$data"
"$SYSTEMCTL" start spanwatch.service
until [ "$(count "$data" verdicts 2>/dev/null || echo 0)" -ge 2 ]; do sleep 2; done
bundle/deploy/install.sh --root "$ROOT" --prove 30
"$bin/spanwatch" status "$ROOT/etc/spanwatch/site.toml" --check
[ "$(count "$data" "verdicts where state != 'learning'")" = 0 ] || exit 1
echo "ok upgraded a running 0.1.0"

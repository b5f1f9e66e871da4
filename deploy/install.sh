#!/bin/sh
# Installs, upgrades or removes spanwatch as a systemd service. See --help, and docs/install.md.
set -eu
python=${PYTHON:-python3}
"$python" -c 'import sys, ensurepip; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || {
    echo "install.sh: it needs Python 3.11 or later, with venv. On Debian: apt-get install python3-venv" >&2
    exit 2
}
exec "$python" -B "$(dirname "$0")/installer" "$@"

#!/usr/bin/env bash
# ferry's console. `bash console.sh --help` lists the commands.
set -euo pipefail
FERRY_DEFAULT_HOME=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
build=$(bash "$FERRY_DEFAULT_HOME/scripts/setup.sh")
export FERRY_DEFAULT_HOME FERRY_COMMAND="bash $0"
exec node "$build/console.js" "$@"

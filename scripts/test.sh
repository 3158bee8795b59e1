#!/usr/bin/env bash
# Runs every test that needs no outside server. Arguments go to vitest: `bash scripts/test.sh crash`.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
bash scripts/setup.sh >/dev/null
exec node_modules/.bin/vitest run --project fast "$@"

#!/usr/bin/env bash
# Installs the packages and builds the source, if either has changed, and prints the folder of the build.
#
# Each build has its own folder, named after a checksum of its source. Daemons start further programs as they work, and
# must find the programs of their own build, even after the source has changed.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

KEPT_BUILDS=10

fail() {
  echo "Error: $*" >&2
  exit 1
}

checksum() {
  cksum | cut -d ' ' -f 1
}

# Runs a slow step with its output in a log, and prints a progress message every 20 s.
step() {
  local what=$1 log pid since=$SECONDS shown=$SECONDS
  shift
  log=$(mktemp -t ferry-setup-XXXXXX.log)
  echo "ferry: $what" >&2
  "$@" >"$log" 2>&1 &
  pid=$!
  while kill -0 "$pid" 2>/dev/null; do
    sleep 0.2
    if ((SECONDS - shown >= 20)); then
      shown=$SECONDS
      echo "ferry: still at it after $((SECONDS - since)) s; details are in $log" >&2
    fi
  done
  if ! wait "$pid"; then
    tail -n 15 "$log" >&2
    echo "ferry: the whole output is in $log" >&2
    return 1
  fi
  rm -f "$log"
}

install_packages() {
  local prefix module
  command -v npm >/dev/null || fail "npm is not on the PATH; it comes with Node"
  step "installing packages (once)" npm ci --include=dev --ignore-scripts --no-audit --no-fund ||
    fail "the packages could not be installed; can npm reach its registry?"
  # The last RE2 for Node 20, which the lock file holds, does not compile for Node 26.
  ((major < 22)) ||
    step "installing RE2 for this Node (once)" npm install --include=dev --no-save --ignore-scripts --no-audit re2@1.24.1 ||
    fail "RE2 could not be installed; can npm reach its registry?"
  # If Node's own headers are installed, compiling needs no download. Some builds of Node keep libuv's headers beside
  # them, so CPATH is set too.
  prefix=$(node -p 'path.resolve(process.execPath, "../..")')
  if [[ -f $prefix/include/node/node.h ]]; then export npm_config_nodedir=$prefix CPATH=$prefix/include; fi
  for module in better-sqlite3 re2; do
    step "fetching the native module $module, or else compiling it, which takes a few minutes (once)" \
      env JOBS=max npm rebuild "$module" --ignore-scripts=false ||
      fail "$module could not be compiled; that needs python3, make, g++ and Node's headers"
  done
  # This step may fail: without its native ciphers, ssh2 still works, but more slowly.
  step "compiling ssh2's ciphers (once)" npm rebuild ssh2 --ignore-scripts=false || true
  echo "$packages" >node_modules/.ferry-installed
}

build_source() {
  echo "ferry: building" >&2
  node --import tsx scripts/build.ts dist/unfinished >&2 || fail "the source could not be built"
  mv -T dist/unfinished "$build"
  find dist -mindepth 1 -maxdepth 1 -type d -printf '%T@ %p\n' | sort -rn | tail -n "+$((KEPT_BUILDS + 1))" |
    cut -d ' ' -f 2 | xargs -r rm -rf
}

is_installed() {
  [[ -f node_modules/.ferry-installed && $(<node_modules/.ferry-installed) == "$packages" ]]
}

version=$(node --version 2>/dev/null) || fail "node is not on the PATH; ferry needs Node 20.19 or later"
IFS=. read -r major minor _ <<<"${version#v}"
((major > 20 || (major == 20 && minor >= 19))) || fail "this is Node $version; ferry needs 20.19 or later"

packages="$major-$HOSTTYPE-$(checksum <package-lock.json)"
build="dist/$(find src scripts/build.ts package.json package-lock.json -type f -exec cksum {} + | LC_ALL=C sort | checksum)"

if ! is_installed || [[ ! -d $build ]]; then
  { mkdir -p dist 2>/dev/null && [[ -w dist ]]; } || fail "ferry must first be built, by a user who can write to $PWD"
  # Take a lock, because another console may be installing or building at the same time.
  exec 9>dist/.lock
  flock -n 9 || { echo "ferry: waiting for another set-up to end" >&2 && flock 9; }
  is_installed || install_packages
  [[ -d $build ]] || build_source
fi
echo "$PWD/$build"

#!/bin/sh
# Keeps `npm install --global git+URL` from compiling SQLite and RE2 twice.
#
# To prepare a package from git, npm first installs it once with all its dependencies, and then installs it again for
# real. It sets _PACOTE_NO_PREPARE_ only during the first install. For as long as that one runs, this script puts a
# node-gyp that does nothing on the PATH of the dependencies' install scripts.
set -eu
[ -n "${_PACOTE_NO_PREPARE_:-}" ] || exit 0

case $1 in
  before) mkdir -p node_modules/.bin && ln -sf /bin/true node_modules/.bin/node-gyp ;;
  after) rm -f node_modules/.bin/node-gyp ;;
esac

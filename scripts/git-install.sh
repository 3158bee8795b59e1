#!/bin/sh
# Keeps `npm install --global git+URL` from compiling SQLite and RE2 twice.
#
# To prepare a package from git, npm first installs it once with all its dependencies, and then installs it again for
# real. It sets _PACOTE_NO_PREPARE_ only during the first install. For as long as that one runs, this script puts a
# node-gyp that does nothing on the PATH of the dependencies' install scripts.
set -eu
[ -n "${_PACOTE_NO_PREPARE_:-}" ] || exit 0

# A dependency's PATH has node_modules/.bin of every folder above it, the nearest first. So this folder comes before
# node_modules/.bin, where npm links the real node-gyp that RE2 depends on.
shims=node_modules/node_modules
case $1 in
  before) mkdir -p "$shims/.bin" && ln -sf /bin/true "$shims/.bin/node-gyp" ;;
  after) rm -rf "$shims" ;;
esac

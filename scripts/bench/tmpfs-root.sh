#!/usr/bin/env bash
# Mounts a tmpfs on the empty folder $1, shows this machine's top-level folders in it, and makes it this process's root.
# It then prints a line, and stays until its input ends. Run it only in a mount namespace of its own.
set -euo pipefail
root=$1
# The tmpfs is unbindable, so that it does not appear again inside itself.
mount --types tmpfs --make-unbindable tmpfs "$root"
for entry in /*; do
  if [[ -L $entry ]]; then
    cp --no-dereference "$entry" "$root"
  elif [[ -d $entry ]]; then
    mount --rbind --mkdir "$entry" "$root$entry"
  fi
done
exec chroot "$root" sh -c 'echo ready && exec cat'

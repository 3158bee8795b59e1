#!/bin/bash
# This script is the first process of the guest that nas.ts boots. It serves NFS and SMB on the guest's own loopback,
# runs the script that $FERRY_NAS_SCRIPT names, and powers off. The guest sees all of the host's files, read-only.
export PATH=/usr/sbin:/usr/bin:/sbin:/bin

prepare_system() {
  local folder
  mount -t proc proc /proc
  mount -t sysfs sysfs /sys
  for folder in /run /srv /var/log /var/lib/nfs /var/lib/samba /var/cache/samba; do mount -t tmpfs tmpfs "$folder"; done
  ln -s /proc/self/fd /dev/fd
  mkdir -p /srv/{scratch,served,squashed} /run/modules/lib
  mount /dev/ubda /srv/scratch
  mount /dev/ubdb /srv/served
  mount /dev/ubdc /srv/squashed
  chmod 1777 /srv/scratch /srv/squashed
  ip link set lo up
  hostname nas
  ln -s /usr/lib/uml/modules /run/modules/lib/modules
  # Without the ciphers, an SMB mount fails with "No such file or directory".
  modprobe -d /run/modules -a nfsd nfsv3 nfsv4 cifs nls_utf8 ecb ctr gcm ccm cmac hmac md4 seqiv ghash-generic sha512_generic
}

serve_nfs() {
  mkdir -p /run/rpcbind /var/lib/nfs/{rpc_pipefs,v4recovery,sm}
  touch /var/lib/nfs/{etab,rmtab}
  rpcbind
  mount -t nfsd nfsd /proc/fs/nfsd
  echo 10 >/proc/fs/nfsd/nfsv4gracetime
  exportfs -o rw,no_root_squash,fsid=0 127.0.0.1:/srv/served
  exportfs -o rw,root_squash,fsid=1 127.0.0.1:/srv/squashed
  rpc.mountd
  rpc.nfsd 8
}

serve_smb() {
  mkdir -p /run/samba /var/log/samba /var/lib/samba/private
  printf '%s\n' '[global]' 'map to guest = bad user' 'load printers = no' 'disable netbios = yes' \
    '[served]' 'path = /srv/served' 'guest ok = yes' 'force user = root' 'read only = no' >/run/samba/smb.conf
  smbd --configfile=/run/samba/smb.conf
  until ss --listening --tcp --numeric | grep -q ':445 '; do sleep 0.2; done
}

(
  set -e
  prepare_system
  serve_nfs
  serve_smb
  TMPDIR=/srv/scratch bash "$FERRY_NAS_SCRIPT"
)
echo "the guest's command exited with $?"
echo o >/proc/sysrq-trigger
sleep 60

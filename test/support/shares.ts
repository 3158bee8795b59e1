// Mounts the network shares that the guest of scripts/lab/nas.ts serves.

import fs from 'node:fs';
import { basename } from 'node:path';
import { Mountable } from './mounts.ts';

/** For each protocol, a function that returns the arguments of `mount` for a folder below /srv/served. */
export const PROTOCOLS = {
  NFSv3: (name) => ['-t', 'nfs', '-o', 'vers=3,nolock', `127.0.0.1:/srv/served/${name}`],
  'NFSv4.2': (name) => ['-t', 'nfs', '-o', 'vers=4.2', `127.0.0.1:/${name}`],
  SMB: (name) => ['-t', 'cifs', '-o', 'guest,iocharset=utf8', `//127.0.0.1/served/${name}`],
};

/** A new network share. `served` is the path of its folder on the server. */
export class Share extends Mountable {
  constructor(protocol, served = fs.mkdtempSync('/srv/served/share-')) {
    super(PROTOCOLS[protocol](basename(served)));
    this.served = served;
    fs.chmodSync(served, 0o755);
  }
}

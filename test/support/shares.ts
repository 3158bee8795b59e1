// The shares that the guest of scripts/lab/nas.ts serves.

import fs from 'node:fs';
import { basename } from 'node:path';
import { Mountable } from './mounts.ts';

/** From the name of a folder below the served one to the words that mount it. */
export const PROTOCOLS = {
  NFSv3: (name) => ['-t', 'nfs', '-o', 'vers=3,nolock', `127.0.0.1:/srv/served/${name}`],
  'NFSv4.2': (name) => ['-t', 'nfs', '-o', 'vers=4.2', `127.0.0.1:/${name}`],
  SMB: (name) => ['-t', 'cifs', '-o', 'guest,iocharset=utf8', `//127.0.0.1/served/${name}`],
};

/** A new share. `served` is its folder as the server sees it. */
export class Share extends Mountable {
  constructor(protocol, served = fs.mkdtempSync('/srv/served/share-')) {
    super(PROTOCOLS[protocol](basename(served)));
    this.served = served;
    fs.chmodSync(served, 0o755);
  }
}

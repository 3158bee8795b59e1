// The stored form of store profiles: the columns `runs.anchors` and `runs.known`.

import type { Access, Owner } from '../../model/access.ts';
import type {
  Anchor,
  Anchors,
  FixedAccess,
  KnownStore,
  KnownStores,
  Likeness,
  Volumes,
} from '../../model/store-profile.ts';
import type { Volume } from '../../model/volume.ts';
import { listCodec, objectCodec, recordCodec, type Fields } from './codec.ts';

export const VOLUME_CODEC = objectCodec<Volume>({ mountPoint: 'mountPoint', root: 'root', id: 'id', inode: 'inode' });

const VOLUMES = objectCodec<Volumes>({
  realPath: 'realPath',
  top: ['top', VOLUME_CODEC],
  below: ['below', recordCodec(VOLUME_CODEC)],
});

const ACCESS = objectCodec<Access>({
  mode: 'mode',
  owner: ['owner', objectCodec<Owner>({ uid: 'uid', gid: 'gid' })],
  hasAcl: 'hasAcl',
});

const IDENTITY_FIELDS: Fields<Likeness> = {
  boot: 'boot',
  device: 'device',
  inode: 'inode',
  mountedFrom: 'mountedFrom',
};

const PROFILE = objectCodec<Anchor>({
  ...IDENTITY_FIELDS,
  host: 'host',
  isLocalDisk: 'isLocalDisk',
  mountPoint: 'mountPoint',
  volumes: ['volumes', VOLUMES],
  likenessBelow: ['likenessBelow', recordCodec(objectCodec<Likeness>(IDENTITY_FIELDS))],
  fixedAccess: ['fixedAccess', objectCodec<FixedAccess>({ file: ['file', ACCESS], directory: ['directory', ACCESS] })],
  timePrecisionUs: 'timePrecisionUs',
  keepsTimes: 'keepsTimes',
  foldsNames: 'foldsNames',
  ownsTop: 'ownsTop',
  needsSwap: 'needsSwap',
  checksCrc32c: 'checksCrc32c',
  secretKey: 'secretKey',
});

export const PROFILES_CODEC = objectCodec<Anchors>({
  source: ['source', PROFILE],
  places: ['places', listCodec(PROFILE)],
});

const PREVIOUS_STORE = objectCodec<KnownStore>({ location: 'location', anchor: ['anchor', PROFILE] });

export const PREVIOUS_STORES_CODEC = objectCodec<KnownStores>({
  source: ['source', PREVIOUS_STORE],
  places: ['places', listCodec(PREVIOUS_STORE)],
});

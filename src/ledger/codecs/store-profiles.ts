// The stored form of store profiles: the columns `runs.anchors` and `runs.known`.

import type { Access, Owner } from '../../model/access.ts';
import type {
  StoreProfile,
  StoreProfiles,
  FixedAccess,
  PreviousStore,
  PreviousStores,
  FolderIdentity,
  FolderVolumes,
} from '../../model/store-profile.ts';
import type { Volume } from '../../model/volume.ts';
import { listCodec, objectCodec, recordCodec, type Fields } from './codec.ts';

export const VOLUME_CODEC = objectCodec<Volume>({ mountPoint: 'mountPoint', root: 'root', id: 'id', inode: 'inode' });

const VOLUMES = objectCodec<FolderVolumes>({
  realPath: 'realPath',
  top: ['top', VOLUME_CODEC],
  below: ['below', recordCodec(VOLUME_CODEC)],
});

const ACCESS = objectCodec<Access>({
  mode: 'mode',
  owner: ['owner', objectCodec<Owner>({ uid: 'uid', gid: 'gid' })],
  hasAcl: 'hasAcl',
});

const IDENTITY_FIELDS: Fields<FolderIdentity> = {
  boot: 'boot',
  device: 'device',
  inode: 'inode',
  mountedFrom: 'mountedFrom',
};

const PROFILE = objectCodec<StoreProfile>({
  ...IDENTITY_FIELDS,
  host: 'host',
  isLocalDisk: 'isLocalDisk',
  mountPoint: 'mountPoint',
  volumes: ['volumes', VOLUMES],
  identityBelow: ['likenessBelow', recordCodec(objectCodec<FolderIdentity>(IDENTITY_FIELDS))],
  fixedAccess: ['fixedAccess', objectCodec<FixedAccess>({ file: ['file', ACCESS], directory: ['directory', ACCESS] })],
  timePrecisionUs: 'timePrecisionUs',
  keepsTimes: 'keepsTimes',
  foldsNames: 'foldsNames',
  ownsTop: 'ownsTop',
  needsSwap: 'needsSwap',
  checksCrc32c: 'checksCrc32c',
  secretKey: 'secretKey',
});

export const PROFILES_CODEC = objectCodec<StoreProfiles>({
  source: ['source', PROFILE],
  destinations: ['places', listCodec(PROFILE)],
});

const PREVIOUS_STORE = objectCodec<PreviousStore>({ location: 'location', profile: ['anchor', PROFILE] });

export const PREVIOUS_STORES_CODEC = objectCodec<PreviousStores>({
  source: ['source', PREVIOUS_STORE],
  destinations: ['places', listCodec(PREVIOUS_STORE)],
});

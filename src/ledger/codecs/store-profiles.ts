// The stored form of store profiles: the columns `runs.anchors` and `runs.known`.

import type { Owner } from '../../model/owner.ts';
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
import type { Cipher } from './cipher.ts';
import { listCodec, objectCodec, recordCodec, type Codec, type Fields } from './codec.ts';

export const VOLUME_CODEC = objectCodec<Volume>({ mountPoint: 'mountPoint', root: 'root', id: 'id', inode: 'inode' });

const VOLUMES = objectCodec<FolderVolumes>({
  realPath: 'realPath',
  top: ['top', VOLUME_CODEC],
  below: ['below', recordCodec(VOLUME_CODEC)],
});

const ACCESS = objectCodec<FixedAccess['file']>({
  mode: 'mode',
  owner: ['owner', objectCodec<Owner>({ user: 'uid', group: 'gid' })],
});

const IDENTITY_FIELDS: Fields<FolderIdentity> = {
  boot: 'boot',
  device: 'device',
  inode: 'inode',
  mountedFrom: 'mountedFrom',
};

/** The key that encrypts the URLs of an HTTP list is itself a secret. */
function profileCodec(cipher: Cipher): Codec<StoreProfile> {
  // The profiles of a source's overflow folders are nested in that of its first folder.
  const nested: Codec<StoreProfile> = {
    encode: (profile) => codec.encode(profile),
    decode: (stored) => codec.decode(stored),
  };
  const codec = objectCodec<StoreProfile>({
    ...IDENTITY_FIELDS,
    overflow: ['overflow', listCodec(nested)],
    isInPool: 'isInPool',
    host: 'host',
    isLocalDisk: 'isLocalDisk',
    mountPoint: 'mountPoint',
    volumes: ['volumes', VOLUMES],
    identityBelow: ['likenessBelow', recordCodec(objectCodec<FolderIdentity>(IDENTITY_FIELDS))],
    fixedAccess: [
      'fixedAccess',
      objectCodec<FixedAccess>({ file: ['file', ACCESS], directory: ['directory', ACCESS] }),
    ],
    timePrecisionUs: 'timePrecisionUs',
    keepsTimes: 'keepsTimes',
    foldsNames: 'foldsNames',
    ownsTop: 'ownsTop',
    needsSwap: 'needsSwap',
    lacksResume: 'lacksResume',
    checksCrc32c: 'checksCrc32c',
    reportsChecksums: 'reportsChecksums',
    secretKey: ['secretKey', cipher.codecFor('always')],
  });
  return codec;
}

export function profilesCodec(cipher: Cipher): Codec<StoreProfiles> {
  const profile = profileCodec(cipher);
  return objectCodec<StoreProfiles>({ source: ['source', profile], destinations: ['places', listCodec(profile)] });
}

export function previousStoresCodec(cipher: Cipher): Codec<PreviousStores> {
  const store = objectCodec<PreviousStore>({ location: 'location', profile: ['anchor', profileCodec(cipher)] });
  return objectCodec<PreviousStores>({ source: ['source', store], destinations: ['places', listCodec(store)] });
}

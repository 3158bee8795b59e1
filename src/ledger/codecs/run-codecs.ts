import type { JobSettings } from '../../model/job.ts';
import type { PreviousStores, StoreProfiles } from '../../model/store-profile.ts';
import type { Cipher } from './cipher.ts';
import type { Codec } from './codec.ts';
import { settingsCodec } from './settings.ts';
import { previousStoresCodec, profilesCodec } from './store-profiles.ts';

/** The codecs for the columns of jobs and runs that hold secrets. Each ledger builds them from its own cipher. */
export interface RunCodecs {
  readonly settings: Codec<JobSettings>;
  readonly profiles: Codec<StoreProfiles>;
  readonly previousStores: Codec<PreviousStores>;
}

export function runCodecs(cipher: Cipher): RunCodecs {
  return {
    settings: settingsCodec(cipher),
    profiles: profilesCodec(cipher),
    previousStores: previousStoresCodec(cipher),
  };
}

import { fromInstanceMetadata } from '@smithy/credential-provider-imds';
import { memoize } from '@smithy/property-provider';
import { FerryError, messageOf } from '../../../model/ferry-error.ts';

type CredentialProvider = ReturnType<typeof fromInstanceMetadata>;

interface CachedCredentials {
  readonly credentials: Awaited<ReturnType<CredentialProvider>>;
  readonly refreshAtMs: number;
}

const REFRESH_BEFORE_EXPIRY_MS = 300_000;
/** Without this limit, credentials that are about to expire would be fetched again for every request. */
const MIN_CACHE_MS = 60_000;

/** Provides the credentials of an EC2 instance's role, and refreshes them shortly before they expire. */
export function instanceRole(): CredentialProvider {
  const cached = memoize(fetchCredentials, ({ refreshAtMs }) => Date.now() >= refreshAtMs);
  return async () => (await cached()).credentials;
}

async function fetchCredentials(): Promise<CachedCredentials> {
  try {
    const credentials = await fromInstanceMetadata({ maxRetries: 2 })();
    const expiresAtMs = credentials.expiration?.getTime() ?? 0;
    return { credentials, refreshAtMs: Math.max(Date.now() + MIN_CACHE_MS, expiresAtMs - REFRESH_BEFORE_EXPIRY_MS) };
  } catch (error) {
    throw new FerryError('unavailable', `the instance's metadata service gives no credentials: ${messageOf(error)}`, {
      cause: error,
    });
  }
}

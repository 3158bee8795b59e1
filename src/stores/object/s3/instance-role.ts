import { fromInstanceMetadata } from '@smithy/credential-provider-imds';
import { FerryError, messageOf } from '../../../model/ferry-error.ts';

type Provider = ReturnType<typeof fromInstanceMetadata>;

const LEAST_LIFE_MS = 60_000;
const RENEWAL_MS = 300_000;

/** The login of an EC2 instance, renewed shortly before it expires. */
export function instanceRole(): Provider {
  let known: ReturnType<Provider> | undefined;
  let renewAtMs = 0;
  const fetchNew: Provider = async () => {
    renewAtMs = Date.now() + LEAST_LIFE_MS;
    try {
      const fetched = await fromInstanceMetadata({ maxRetries: 2 })();
      renewAtMs = Math.max(renewAtMs, (fetched.expiration?.getTime() ?? 0) - RENEWAL_MS);
      return fetched;
    } catch (error) {
      throw new FerryError('unavailable', `the instance's metadata service gives no login: ${messageOf(error)}`, {
        cause: error,
      });
    }
  };
  return () => (known === undefined || Date.now() >= renewAtMs ? (known = fetchNew()) : known);
}

// An S3 client that sends nothing itself. It relies on one undocumented behaviour of the AWS SDK: options of `send`
// that the SDK does not know reach the request handler unchanged.

import { Readable } from 'node:stream';
import { S3Client, type S3ClientConfig } from '@aws-sdk/client-s3';
import { requireInternals } from '../../net/library-internals.ts';
import type { BucketRequest, Relay } from '../dialect.ts';

interface SdkRequest {
  readonly method: string;
  readonly query?: Record<string, string | string[] | null>;
  readonly body?: string | Uint8Array;
}

/** The relay that sends one command, and the parts of the request that do not come from the SDK. */
interface RelayOptions extends Pick<BucketRequest, 'key' | 'headers' | 'timeoutMs'> {
  readonly relay: Relay;
}

/** Returns the second argument for `send`, in a type that the SDK accepts. */
export function relayOptions(options: RelayOptions): object {
  return options;
}

/** Each command of this client must be sent with `relayOptions`. */
export function createRelayedClient(): S3Client {
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';
  return new S3Client({
    region: 'unused',
    endpoint: 'http://unused.invalid',
    credentials: { accessKeyId: 'unused', secretAccessKey: 'unused' },
    defaultsMode: 'legacy',
    maxAttempts: 1,
    useFipsEndpoint: false,
    useDualstackEndpoint: false,
    signer: { sign: async (request) => request },
    requestHandler: { handle },
  } as S3ClientConfig);
}

async function handle({ method, query = {}, body }: SdkRequest, options: object = {}): Promise<{ response: object }> {
  const { relay, ...request } = options as RelayOptions;
  requireInternals('@aws-sdk/client-s3', { 'custom options for the request handler': [relay, 'function'] });
  const pairs = Object.entries(query).filter(
    ([name, value]) => name !== 'x-id' && !(name === 'prefix' && value === ''),
  );
  const fields = Object.fromEntries(pairs.map(([name, value]) => [name, String(value ?? '')]));
  const content = method === 'POST' ? Buffer.from(body ?? '') : undefined;
  const { status, headers, text } = await relay({ ...request, method, query: fields, body: content });
  return { response: { statusCode: status, headers, body: Readable.from([Buffer.from(text)]) } };
}

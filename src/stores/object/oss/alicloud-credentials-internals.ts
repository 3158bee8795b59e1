// The private parts of @alicloud/credentials that ferry uses. Its public API has no option for a proxy or a certificate
// authority, and does not say when credentials expire.

import { requireInternals } from '../../net/library-internals.ts';
import type { Fields } from '../dialect.ts';
import type { LoginClient } from '../login-client.ts';

interface LibraryRequest {
  readonly method: string;
  readonly headers: Fields;
  readonly bodyForm?: Fields;
  toRequestURL(): string;
}

export interface Session {
  readonly accessKeyId: string;
  readonly accessKeySecret: string;
  readonly securityToken: string;
  readonly expiration: string;
}

interface PrivateParts {
  doRequest(request: LibraryRequest): Promise<{ statusCode: number; headers: Fields; body: Buffer }>;
  getCredentialsInternal(): Promise<Session>;
}

/** Has one of the library's providers fetch new credentials, and sends its requests through `client`. */
export function fetchSession(provider: object, client: LoginClient): Promise<Session> {
  const parts = provider as PrivateParts;
  requireInternals('@alicloud/credentials', {
    doRequest: [parts.doRequest, 'function'],
    getCredentialsInternal: [parts.getCredentialsInternal, 'function'],
  });
  parts.doRequest = async (request) => {
    const { method, headers, bodyForm } = request;
    const body = new URLSearchParams(bodyForm).toString();
    const reply = await client.send({ method, url: new URL(request.toRequestURL()), headers: { ...headers }, body });
    // The library quotes the whole of an error reply, and that may quote the request with its token.
    const text =
      reply.status === 200 ? reply.text : `HTTP ${reply.status} ${/"Code" *: *"([\w.]+)"/.exec(reply.text)?.[1] ?? ''}`;
    return { statusCode: reply.status, headers: {}, body: Buffer.from(text) };
  };
  return parts.getCredentialsInternal();
}

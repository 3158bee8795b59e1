// Decides which requests the server answers.

import { hash, timingSafeEqual } from 'node:crypto';
import type { FastifyRequest } from 'fastify';
import { isLoopback } from '../config/addresses.ts';
import { HttpError } from './http-error.ts';

/** Throws unless the request is allowed. No browser adds the token's header by itself, so another site cannot use it. */
export function authorize({ method, headers, hostname }: FastifyRequest, token: string | undefined): void {
  if (![undefined, 'same-origin', 'none'].includes(headers['sec-fetch-site'] as string | undefined))
    throw new HttpError(403, 'requests from other sites are refused');
  if (token !== undefined) {
    const bearer = /^Bearer +(\S+)$/i.exec(headers.authorization ?? '')?.[1] ?? '';
    if (!timingSafeEqual(hash('sha256', bearer, 'buffer'), hash('sha256', token, 'buffer')))
      throw new HttpError(401, 'give httpToken in the header Authorization: Bearer TOKEN');
    return;
  }
  // This prevents DNS rebinding, in which another site makes its own name resolve to loopback.
  if (!isLoopback(hostname)) throw new HttpError(403, 'without httpToken, the address must be localhost or 127.0.0.1');
  if (method !== 'GET' && method !== 'HEAD')
    throw new HttpError(403, 'changes need httpToken to be set in sys.properties');
}

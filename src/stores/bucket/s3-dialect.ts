// What OSS has in common with S3.

import type { Service } from './service.ts';

/** Joining the parts of a huge object takes minutes, in which some stores say nothing. */
export const COMPLETION_SILENCE_MS = 900_000;

export const QUERIES: Pick<Service, 'peekQuery' | 'partQuery'> = {
  peekQuery: (prefix) => ({ 'list-type': '2', 'max-keys': '1', 'encoding-type': 'url', ...(prefix && { prefix }) }),
  partQuery: (uploadId, number) => ({ partNumber: String(number), uploadId }),
};

// The private parts of ali-oss that ferry uses. Its public API cannot sign a request or parse a reply without also
// sending the request itself.

import type Client from 'ali-oss';
import { requireInternals } from '../../net/library-internals.ts';
import type { Fields } from '../dialect.ts';

/** A request, as the library's public methods pass it to its private `request` method. */
export interface LibraryRequest {
  readonly method: string;
  readonly subres?: string | Fields;
  readonly query?: Fields;
  readonly content?: string;
}

type Transport = (request: LibraryRequest) => Promise<{ status: number; headers: Fields; text: string }>;

interface SignedParts {
  readonly headers: Fields;
  readonly queries: Readonly<Record<string, string | null>>;
}

interface PrivateParts {
  authorizationV4(method: string, parts: SignedParts, bucket: string, key: string): string;
  parseXML(text: string): Promise<unknown>;
  request(request: LibraryRequest): Promise<object>;
}

export class OssInternals {
  readonly #client: Client & PrivateParts;

  /** Throws if a part is missing. */
  constructor(client: Client) {
    const parts = client as Partial<PrivateParts>;
    requireInternals('ali-oss', {
      authorizationV4: [parts.authorizationV4, 'function'],
      parseXML: [parts.parseXML, 'function'],
      request: [parts.request, 'function'],
    });
    this.#client = client as Client & PrivateParts;
  }

  /** Returns the value of the `Authorization` header. */
  sign(method: string, parts: SignedParts, bucket: string, key: string): string {
    return this.#client.authorizationV4(method, parts, bucket, key);
  }

  parseXml(text: string): Promise<unknown> {
    return this.#client.parseXML(text);
  }

  /** Returns a client whose public methods send their requests through `transport`. */
  withTransport(transport: Transport): Client {
    const request: PrivateParts['request'] = async (libraryRequest) => {
      const { status, headers, text } = await transport(libraryRequest);
      return { status, res: { headers }, data: text && (await this.parseXml(text)) };
    };
    return Object.assign(Object.create(this.#client) as Client, { request });
  }
}

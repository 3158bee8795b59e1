import { randomUUID } from 'node:crypto';
import { hasKind } from '../../model/ferry-error.ts';
import { endpointOwnerOf } from '../../model/location.ts';
import { NEVER_ABORTED } from '../../util/concurrency.ts';
import { storeError, type Operation } from '../net/errors.ts';
import { textPathOf } from '../net/names.ts';
import { temporaryFileName } from '../temporary-name.ts';
import type { Bucket } from './bucket.ts';
import type { StoragePolicy } from './storage-policy.ts';
import { withTestObject } from './test-object.ts';

interface Oddity {
  readonly pattern: RegExp;
  readonly description: string;
  /** A path with this oddity, and the path that a store may fold it into. `NAME` stands for the name of a temporary. */
  readonly sample: readonly [odd: string, folded: string];
}

const ODDITIES: readonly Oddity[] = [
  { pattern: /\\/, description: 'holds a \\', sample: ['NAME\\NAME', 'NAME/NAME'] },
  { pattern: /^\//, description: 'starts with /', sample: ['/NAME', 'NAME'] },
  { pattern: /\/\//, description: 'holds //', sample: ['NAME//NAME', 'NAME/NAME'] },
  { pattern: /(^|\/)\.\.?(\/|$)/, description: 'has . or .. as a name', sample: ['NAME/./NAME', 'NAME/NAME'] },
];

/**
 * Some stores keep keys in a file system, and so take `a\b` or `a//b` for `a/b`. Two objects would then become one. The first
 * key with such an oddity has the store tested for it, so a job without any writes no test object.
 */
export class KeyFoldingGuard {
  readonly #bucket: Bucket;
  readonly #storage: StoragePolicy;
  readonly #keepsAllKeys: boolean;
  readonly #isKept = new Map<Oddity, Promise<boolean>>();

  constructor(bucket: Bucket, storage: StoragePolicy) {
    this.#bucket = bucket;
    this.#storage = storage;
    this.#keepsAllKeys = ['s3', 'oss'].includes(endpointOwnerOf(bucket.location) ?? '');
  }

  /** Throws `invalid-name` if the store would keep an object of this path under another key. */
  async requireKept(path: string, operation: Operation): Promise<void> {
    if (this.#keepsAllKeys) return;
    for (const oddity of ODDITIES) {
      if (!oddity.pattern.test(path)) continue;
      const testing = this.#isKept.get(oddity) ?? this.#test(oddity);
      this.#isKept.set(oddity, testing);
      testing.catch(() => this.#isKept.delete(oddity));
      if (!(await testing))
        throw storeError(
          'invalid-name',
          `the store does not keep a key that ${oddity.description} as it is`,
          operation,
        );
    }
  }

  async #test({ sample: [odd, folded] }: Oddity): Promise<boolean> {
    const bucket = this.#bucket;
    const name = temporaryFileName(randomUUID());
    const operation = bucket.operation('write', odd.replaceAll('NAME', name));
    const foldedOperation = bucket.operation('look up', folded.replaceAll('NAME', name));
    const headers = bucket.dialect.uploadHeaders({}, 0, await this.#storage.forOwnFile(), true);
    const isUnderOwnKey = async (): Promise<boolean> =>
      (await bucket.head(foldedOperation, NEVER_ABORTED)) === undefined &&
      (await bucket.findKey(operation, false, NEVER_ABORTED)) !== undefined;
    const isKept = await withTestObject(bucket, operation, headers, NEVER_ABORTED, isUnderOwnKey).catch(
      (error: unknown) => {
        if (hasKind(error, 'invalid-name', 'unsupported')) return false;
        throw error;
      },
    );
    // Such a store has real directories, and keeps the one that it has made for the test object.
    const directory = bucket.operation('remove', `${name}/`);
    if (!isKept && (await bucket.head(directory, NEVER_ABORTED)) !== undefined)
      await bucket
        .relay(
          directory,
          NEVER_ABORTED,
        )({ method: 'DELETE', key: textPathOf(directory) })
        .catch(() => {});
    return isKept;
  }
}

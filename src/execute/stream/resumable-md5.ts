// An MD5 whose state can be kept in a checkpoint. It has its own module, so that only jobs that need it load the library.

import { createMD5 } from 'hash-wasm';

export interface Md5 {
  update(data: Buffer): void;
  /** Returns the state so far, in base64. A file of one chunk is never resumed, and has no state. */
  save(): string | undefined;
  hex(): string;
}

export async function resumableMd5(savedState: string | undefined): Promise<Md5> {
  const hash = await createMD5();
  if (savedState !== undefined) hash.load(Buffer.from(savedState, 'base64'));
  return {
    update: (data) => hash.update(data),
    save: () => Buffer.from(hash.save()).toString('base64'),
    hex: () => hash.digest('hex'),
  };
}

import { FerryError, messageOf } from '../model/ferry-error.ts';

/** A mailbox has removed the file when it was read. Another try would find it gone, and count it as vanished. */
export class LostOnDownloadError extends FerryError {
  /** `keptAs` is the name under which the content has been saved all the same. */
  constructor(cause: unknown, keptAs?: string) {
    const remedy = keptAs === undefined ? 'have it sent to the source again' : `its content is in ${keptAs}`;
    super('missing', `the source removed it when it was read, and its copy failed: ${messageOf(cause)}; ${remedy}`, {
      cause,
    });
  }
}

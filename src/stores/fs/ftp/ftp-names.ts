import iconv from 'iconv-lite';
import { pathFrom } from '../../../model/relative-path.ts';
import { storeError, type Operation } from '../../net/errors.ts';
import { textPathOf } from '../../net/names.ts';

/** Converts names between UTF-8 and the server's charset. Both forms have one character for each byte. */
export class FtpNames {
  readonly #charset: string | undefined;

  constructor(charset = 'utf-8') {
    this.#charset = charset === 'utf-8' ? undefined : charset;
  }

  /** Throws for a name that FTP cannot carry. A server would drop or replace characters, and act on another file. */
  toServer(operation: Operation): string {
    if (/[^ -~\x80-\xff]| $/.test(operation.path))
      throw storeError(
        'invalid-name',
        'FTP cannot carry a name that holds a control character or ends with a blank',
        operation,
      );
    if (this.#charset === undefined) return operation.path;
    const text = textPathOf(operation);
    const bytes = iconv.encode(text, this.#charset);
    if (iconv.decode(bytes, this.#charset) !== text)
      throw storeError('invalid-name', `${this.#charset} cannot encode the name`, operation);
    return bytes.toString('latin1');
  }

  /** Returns undefined if the name would not convert back to the same bytes. */
  fromServer(name: string): string | undefined {
    if (this.#charset === undefined) return name;
    const text = iconv.decode(Buffer.from(name, 'latin1'), this.#charset);
    return iconv.encode(text, this.#charset).toString('latin1') === name ? pathFrom(text) : undefined;
  }
}

import { expect } from 'vitest';
import { digestsOf, from, to } from './ends.ts';
import { Site } from './site.ts';

/** A site whose job copies from one end to another. */
export class Copying extends Site {
  constructor(source, destination, keys = {}, options = {}) {
    super({}, options);
    this.ends = [source, destination];
    this.cfg = this.job({ ...from(source), ...source.jobKeys, ...to(destination), ...keys });
  }

  run(...more) {
    return this.ferry('run', this.cfg, ...more.flatMap((key) => ['--set', key]));
  }

  /** Runs the job, and resolves with its rows of the file log once both ends are seen to hold the same. */
  async succeeds(...more) {
    await this.must('run', this.cfg, ...more.flatMap((key) => ['--set', key]));
    return this.expectSame();
  }

  async expectSame() {
    const [original, copy] = await Promise.all(this.ends.map(digestsOf));
    expect(copy).toEqual(original);
    expect(Object.keys(copy)).not.toHaveLength(0);
    return this.rows();
  }

  /** By source path. */
  get causes() {
    return Object.fromEntries(
      this.rows().flatMap((row) => (row[12] === 'failed' ? [[unescape(row[4]), unescape(row[13])]] : [])),
    );
  }
}

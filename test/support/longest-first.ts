import { BaseSequencer } from 'vitest/node';

/** This file takes twelve minutes of one core. If it began late, it would end alone, with the other cores idle. */
const LONGEST_FILE = 'test/servers/nas.test.ts';

export class LongestFirst extends BaseSequencer {
  async sort(files) {
    const rankOf = ({ moduleId }) => (moduleId.endsWith(LONGEST_FILE) ? 0 : 1);
    return (await super.sort(files)).sort((first, second) => rankOf(first) - rankOf(second));
  }
}

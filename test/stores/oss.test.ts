import { BUCKET, conformsBothWays, ossStore, serverForFile } from '../support/ends.ts';
import { MockOss } from '../support/oss.ts';
import { ODD_NAMES } from '../support/trees.ts';

const oss = serverForFile(() => Object.assign(new MockOss(), { pageKeys: 10, token: 'sts-token' }).start());

conformsBothWays('the mock OSS server', () => ossStore(oss.server), {
  ...BUCKET,
  names: [...ODD_NAMES, 'a?b', 'a%25b', 'control\x03\r'],
  pagedCount: 31,
});

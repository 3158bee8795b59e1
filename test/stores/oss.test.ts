import { MockOss } from '../support/mock-oss.ts';
import { serverForFile } from '../support/server-lifetime.ts';
import { BUCKET, conformsBothWays, ossStore } from '../support/test-stores.ts';
import { ODD_NAMES } from '../support/trees.ts';

const oss = serverForFile(() => Object.assign(new MockOss(), { pageKeys: 10, token: 'sts-token' }).start());

conformsBothWays('the mock OSS server', () => ossStore(oss.server), {
  ...BUCKET,
  names: [...ODD_NAMES, 'a?b', 'a%25b', 'control\x03\r'],
  pagedCount: 31,
});

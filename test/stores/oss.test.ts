import { BUCKET, conformsBothWays, ossEnd, running } from '../support/ends.ts';
import { OssStandIn } from '../support/oss.ts';
import { ODD_NAMES } from '../support/trees.ts';

const oss = running(() => Object.assign(new OssStandIn(), { pageKeys: 10, token: 'sts-token' }).start());

conformsBothWays('the stand-in for OSS', () => ossEnd(oss.server), {
  ...BUCKET,
  names: [...ODD_NAMES, 'a?b', 'a%25b', 'control\x03\r'],
  pagedCount: 31,
});

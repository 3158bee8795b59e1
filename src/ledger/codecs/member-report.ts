// The stored form of the column `members.report`.

import type { MemberReport } from '../../model/member.ts';
import { objectCodec, recordCodec, UNCHANGED_TEXT } from './codec.ts';

export const MEMBER_REPORT_CODEC = objectCodec<MemberReport>({
  cores: 'cores',
  skewMs: 'skewMs',
  outages: ['troubles', recordCodec(UNCHANGED_TEXT)],
});

// The stored form of the column `jobs.plan`.

import type { HourlyDeletions } from '../../model/deletion-limit.ts';
import type { ScheduleState, Trigger } from '../../model/schedule-state.ts';
import { FEED_CURSOR_CODEC } from './change-feed.ts';
import { listCodec, objectCodec } from './codec.ts';

const TRIGGER = objectCodec<Trigger>({
  plannedMs: 'plannedMs',
  isLast: 'isLast',
  isCatchUp: 'isCatchUp',
  replaces: ['replaces', objectCodec({ accepted: 'accepted', isTriggered: 'isTriggered' })],
});

export const SCHEDULE_STATE_CODEC = objectCodec<ScheduleState>({
  hold: 'hold',
  endReason: 'closure',
  fromMs: 'fromMs',
  countedRuns: 'countedRuns',
  lastPlannedMs: 'lastPlannedMs',
  lastEndedMs: 'lastEndedMs',
  hasScanned: 'hasScanned',
  isCatchUpNext: 'isCatchUpNext',
  retries: 'retries',
  feed: ['feed', FEED_CURSOR_CODEC],
  recentDeletions: ['recentDeletions', listCodec(objectCodec<HourlyDeletions>({ hour: 'hour', files: 'files' }))],
  parentRunId: 'parentRunId',
  triggers: ['triggers', listCodec(TRIGGER)],
});

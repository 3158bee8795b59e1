// The stored form of the column `jobs.plan`.

import type { ScheduleState, Trigger } from '../../model/schedule-state.ts';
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
  retries: 'retries',
  triggers: ['triggers', listCodec(TRIGGER)],
});

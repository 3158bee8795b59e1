// The keys that say when a job makes its runs.

import { key, live, type KeyTable } from './key.ts';
import { cronOf } from './schedule/cron.ts';
import { choice, dailySpan, flag, integer, timeZone } from './values.ts';

export const SCHEDULE_KEYS = {
  isIncremental: key(flag, 'Makes later runs, which copy what is new, has changed or has failed.', 'false'),
  incrementalModeInterval: live(
    key(integer(0), 'The seconds from the end of one run to the start of the next. The minimum is 900.', '86400'),
  ),
  repeatCount: live(
    key(integer(0), 'How many runs an incremental job makes, including the first. If unset, there is no limit.'),
  ),
  schedule: live(
    key(
      cronOf,
      'When runs start: `hourly`, `daily 10`, `weekly MON,WED 10`, or cron with six fields. Starts must be at ' +
        'least an hour apart.',
    ),
  ),
  maxRuns: live(key(integer(1), 'How many runs a scheduled or incremental job makes. If unset, there is no limit.')),
  startAt: live(key(String, 'No run starts by itself before this time.')),
  runWindow: live(key(dailySpan, 'The hours of each day in which the job may work, such as `22:00-06:00`.')),
  timeZone: live(
    key(
      timeZone,
      "The zone for times, schedules and macros, such as `Asia/Shanghai`. If unset, it is the machine's zone.",
    ),
  ),
  changeFeed: live(
    key(
      choice('auto', 'off'),
      "With `auto`, a later run from `hdfs://` reads the NameNode's edit stream in place of a scan, if its login may. " +
        'With `off`, each run scans.',
      'auto',
    ),
  ),
  follow: live(key(flag, 'Makes an incremental job from `hdfs://` apply each change as it comes.', 'false')),
} satisfies KeyTable;

// What an operator can do about a file that has failed.

import { JOB_KEYS } from '../../config/keys.ts';
import { LIVE_KEYS } from '../../config/live-keys.ts';
import { hasMacros } from '../../config/schedule/run-settings.ts';
import { commandLine, shellWord } from '../../model/command-line.ts';
import type { ErrorKind, Side } from '../../model/ferry-error.ts';
import { isAudit } from '../../model/job.ts';
import { formatLocation } from '../../model/location.ts';
import type { Outcome } from '../../model/outcome.ts';
import { jobStateOf, type Run } from '../../model/run.ts';

export interface Failure {
  readonly kind: ErrorKind;
  /** The cause, without the path. */
  readonly summary: string;
  readonly side: Side | undefined;
}

export interface Remedy {
  readonly text: string;
  /** Once the operator has done what the text says, `retry` can copy the file. */
  readonly endsWithRetry: boolean;
}

export function describeFailure({ details, reason }: Outcome): Failure {
  const [kind, summary, side] = details?.errorSummary ?? ['io', reason];
  return { kind, summary, side: side ?? undefined };
}

/** `latest` is the job's current run. */
export function remedyFor(failure: Failure, latest: Run): Remedy {
  const { name } = latest.settings;
  const [liveSettings, otherSettings] = [true, false].map((isLive) =>
    settingsNamedIn(failure.summary).filter((setting) => LIVE_KEYS.includes(setting.split('=')[0]!) === isLive),
  ) as [string[], string[]];
  const commands = (command: string, settings: string[]): string =>
    settings.map((setting) => commandLine(`${command} --set ${setting}`)).join(', or ');
  if (liveSettings.length > 0)
    return {
      text: `mend that, or change the job with ${commands(`update ${name}`, liveSettings)}`,
      endsWithRetry: true,
    };
  if (otherSettings.length > 0) {
    const text = `mend that, or copy these files in a new job with ${commands(`retry ${name} --as ${name}-2`, otherSettings)}`;
    return { text, endsWithRetry: false };
  }
  const withoutRetry = remedyWithoutRetry(failure, latest);
  return { text: withoutRetry ?? remedyBeforeRetry(failure, latest), endsWithRetry: withoutRetry === undefined };
}

/** Many causes name a setting with which the file would not fail, such as `symlinks=skip`. */
function settingsNamedIn(summary: string): string[] {
  const pairs = Array.from(summary.matchAll(/(?<=\s)(\w+)=(?:\w+(?:,\w+)*)?/g));
  return pairs.filter(([, key]) => Object.hasOwn(JOB_KEYS, key!)).map(([setting]) => setting);
}

/** `retry` would meet the same path, so only a run that scans again, or another job, can help with these. */
function remedyWithoutRetry({ kind, summary }: Failure, latest: Run): string | undefined {
  const { name, filters, source } = latest.job.settings;
  const newRun = hasMacros(latest.job.settings)
    ? `${commandLine(`trigger ${name} --at TIME`)}, with the run's planned time from ${commandLine(`history ${name}`)}`
    : commandLine(`${jobStateOf(latest) === 'running' ? 'trigger' : 'finish'} ${name}`);
  if (isAudit(latest.settings) && (kind === 'missing' || kind === 'different'))
    return `copy it again with an import job, and then compare again with ${newRun}`;
  if (kind === 'invalid-name') return `rename it at the source, and then start a new run with ${newRun}`;
  if (kind === 'absent' && filters.filesFrom !== undefined)
    return `correct ${filters.filesFrom}, or put the file there, and then start a new run with ${newRun}`;
  if (kind === 'manifest' && summary.includes('srcOverflowPrefix'))
    return `run ${commandLine(`finish ${name} --set srcOverflowPrefix=FOLDER`)}, with that option once for each further folder`;
  if (kind !== 'unsupported') return undefined;
  if (source.type === 'http')
    return `mend that, or correct ${source.httpListFilePath}, and then start a new run with ${newRun}`;
  const patterns = [...filters.excludeRegex, 'PATTERN'].map(
    (pattern) => `--set ${shellWord(`excludeRegex=${pattern}`)}`,
  );
  return (
    `it fails again unless the store or the file changes; to leave it out, run ${commandLine(`update ${name} ${patterns.join(' ')}`)}; ` +
    `in either case, then start a new run with ${newRun}`
  );
}

function remedyBeforeRetry({ kind, side }: Failure, { settings }: Run): string {
  const destination = formatLocation(settings.destination);
  switch (kind) {
    case 'denied':
      return remedyForRefusal(side, settings);
    case 'not-found':
      return side === 'destination'
        ? `something removes ferry's unfinished copies from ${destination}; stop it`
        : 'check how the name is spelled at each end, and the character set of a mount';
    case 'conflict':
      return `move aside what has the same path below ${destination}, or rename it at the source`;
    case 'name-taken':
      return `something else writes to ${destination}; stop it`;
    case 'changed':
      return 'wait until nothing writes to it';
    case 'open':
      return 'wait until its writer has closed it; if the writer is gone, run hdfs debug recoverLease -path PATH';
    case 'corrupt':
      return 'check the disks and the network of the end that the cause names';
    case 'absent':
    case 'missing':
    case 'different':
      return 'make sure that the source has it, and that nothing changes the destination';
    case 'manifest':
      return (
        'put back what the first copy left, or copy it again from its first source; to copy the source as it lies: ' +
        commandLine(`retry ${settings.name} --as ${settings.name}-2 --set srcManifest=ignore`)
      );
    default:
      return 'look at the disk, the mount or the server; the error may have passed';
  }
}

function remedyForRefusal(side: Side | undefined, { name, source, destination }: Run['settings']): string {
  if (side === undefined) return 'give the user that ferry works as access to it, at the source and at the destination';
  const [location, prefix, right] = side === 'source' ? [source, 'src', 'read'] : [destination, 'dest', 'write'];
  if (location.type === 'local') return `give the daemons' user the right to ${right} it`;
  const grant = `let the job's login ${right} it at ${formatLocation(location)}`;
  if (location.type === 'http') return 'correct the URL, or have the server allow it';
  const secret = ['hdfs', 'webhdfs'].includes(location.type) ? '' : ` --set '${prefix}SecretKey=\${env:SECRET}'`;
  return `${grant}, or give it another with ${commandLine(`update ${name} --set ${prefix}AccessKey=USER${secret}`)}`;
}

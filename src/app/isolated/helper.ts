// The thread of a helper process, which does short tasks on a job's paths for the console and the daemons.

import { connectToParent } from '../../process/parent-channel.ts';
import type { RpcChannel } from '../../process/rpc-channel.ts';
import { spaceAt } from '../../stores/pools/free-space-guard.ts';
import { readPoolState } from '../../stores/pools/pool-state.ts';
import type { Caller } from './caller.ts';
import { throttled } from './heartbeat.ts';
import type { HelperApi } from './run-isolated.ts';

/** The engine is loaded only for the calls that need it, so that `stat` gets the state of its pools quickly. */
export function serveHelper(): void {
  const heartbeat = throttled(() => caller.callWithoutWaiting('heartbeat'));
  const caller: RpcChannel<Caller> = connectToParent<Caller>({
    removeTemporaries: async (jobId, config, task) =>
      (await import('./remove-temporaries.ts')).removeTemporaries(jobId, config, task),
    push: async (config, files) => (await import('./push-files.ts')).pushFiles(config, files, heartbeat),
    dryRun: async (request) =>
      (await import('./dry-run.ts')).dryRun(request, {
        heartbeat,
        eventsAfter: (sequence) => caller.call('eventsAfter', sequence),
        listChanges: (changes) => caller.call('listChanges', changes),
      }),
    survey: async (request) => (await import('./survey/walk.ts')).surveySource(request, heartbeat),
    contact: async (request) => (await import('./contact.ts')).contactStores(request),
    isOnlyFile: async (settings, path) => (await import('./contact.ts')).isOnlyFile(settings, path),
    trash: async (place, request) => (await import('./trash.ts')).visitTrash(place, request, heartbeat),
    hiddenVersions: async (place, paths, restores) =>
      (await import('./trash.ts')).visitHiddenVersions(place, paths, restores, heartbeat),
    statFolder: spaceAt,
    readPoolState,
  } satisfies HelperApi);
}

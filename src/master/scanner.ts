// A thread that scans for one run. It has no access to the ledger but through the master.

import { probeTag } from '../model/task.ts';
import { sharedAbortController } from '../runtime/concurrency.ts';
import { connectToParent } from '../runtime/parent-channel.ts';
import { openSource, reachStores } from '../stores/stores.ts';
import type { MasterApi, ScannerApi } from './scanner-api.ts';
import { Walk } from './walk.ts';

// A scan has nothing to save when it is stopped, so the master just kills it.
const { signal } = sharedAbortController();

const master = connectToParent<MasterApi>({
  reach: (jobId, settings) => reachStores(settings, probeTag(jobId), signal),
  async scan(settings, anchors): Promise<void> {
    const source = await openSource(settings.source, anchors.source);
    try {
      await new Walk(settings, source, master, signal).run();
    } finally {
      source.close();
    }
  },
} satisfies ScannerApi);

import { MIB } from '../model/units.ts';
import type { Source } from '../stores/contract/source.ts';
import { MetadataComparison } from '../stores/metadata-comparison.ts';
import { MetadataTargets } from '../stores/metadata-targets.ts';
import { tagErrorsWith } from '../stores/middleware/error-side.ts';
import { interceptDestination, interceptSource } from '../stores/middleware/intercept.ts';
import { openDestination, openDestinationReaders, type StoreConfig } from '../stores/open.ts';
import { blockBuffers } from '../stores/block-buffers.ts';
import { BufferPool } from '../util/buffer-pool.ts';
import { EventLoopYielder } from '../util/event-loop-yielder.ts';
import { Semaphore } from '../util/semaphore.ts';
import { CHUNK_BYTES, type ThreadControls, type ThreadResources } from './context.ts';

const UPLOAD_MEMORY_BYTES = 64 * MIB;

/** Opens the destination in `config`, and prepares one thread to copy to it from `source`. */
export async function openThreadResources(
  source: Source,
  config: StoreConfig,
  controls: ThreadControls,
): Promise<ThreadResources> {
  const destination = await openDestination(config);
  let readers: Promise<Source[]> | undefined;
  return {
    ...controls,
    source: interceptSource(source, tagErrorsWith('source')),
    destination: interceptDestination(destination, tagErrorsWith('destination')),
    destinationReaders() {
      readers ??= openTaggedReaders(config);
      return readers;
    },
    profiles: config.profiles,
    targets: new MetadataTargets(config.settings),
    comparison: new MetadataComparison(config.settings),
    buffers: new BufferPool(() => Buffer.allocUnsafeSlow(CHUNK_BYTES)),
    blocks: blockBuffers(),
    uploadMemory: new Semaphore(UPLOAD_MEMORY_BYTES),
    yielder: new EventLoopYielder(),
    openedMs: performance.now(),
  };
}

async function openTaggedReaders(config: StoreConfig): Promise<Source[]> {
  const readers = await openDestinationReaders(config);
  return readers.map((reader) => interceptSource(reader, tagErrorsWith('destination')));
}

// The stored form of the column `checkpoints.state`.

import type { Checkpoint, Part } from '../../model/task.ts';
import { listCodec, objectCodec } from './codec.ts';

const PART = objectCodec<Part>({
  offsetBytes: 'offsetBytes',
  lengthBytes: 'lengthBytes',
  doneBytes: 'doneBytes',
  crc32c: 'crc32c',
  crc64: 'crc64',
});

export const CHECKPOINT_CODEC = objectCodec<Checkpoint>({
  offsetBytes: 'offsetBytes',
  sourceVersion: 'sourceVersion',
  crc32c: 'crc32c',
  crc64: 'crc64',
  upload: 'upload',
  md5State: 'md5State',
  parts: ['parts', listCodec(PART)],
});

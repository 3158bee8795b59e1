// Reads a range of an erasure-coded file. Its blocks are groups of units on different DataNodes, and its bytes go round
// the data units, one cell at a time.

import { FerryError, hasKind } from '../../../../model/ferry-error.ts';
import type { RangeReader } from '../../../contract/source.ts';
import { storeError, type Operation } from '../../../net/errors.ts';
import type { Cluster } from '../cluster.ts';
import { replicasOfUnit } from '../data-node/replica.ts';
import type { ErasureCode } from '../erasure-code.ts';
import type { LocatedBlock } from '../messages.ts';
import { BlockRange, type BlockMap } from './block-range.ts';

export interface StripedFile {
  readonly operation: Operation;
  readonly cluster: Cluster;
  readonly code: ErasureCode;
  /** As `BlockMap.blockAt`. */
  locate(offsetBytes: number, refresh: boolean, signal: AbortSignal): Promise<LocatedBlock>;
}

export class StripedRange implements RangeReader {
  readonly #file: StripedFile;
  readonly #endBytes: number;
  readonly #signal: AbortSignal;
  /** The parts of the current stripe that have not been returned yet. */
  #unread: Buffer[] = [];
  /** The offset in the file of the first byte after `#unread`. */
  #positionBytes: number;
  #group: GroupReader | undefined;

  constructor(file: StripedFile, offsetBytes: number, lengthBytes: number, signal: AbortSignal) {
    this.#file = file;
    this.#positionBytes = offsetBytes;
    this.#endBytes = offsetBytes + lengthBytes;
    this.#signal = signal;
  }

  async read(into: Buffer): Promise<void> {
    this.#signal.throwIfAborted();
    for (let filled = 0; filled < into.length;) {
      if (this.#unread.length === 0) await this.#readStripe();
      const part = this.#unread.shift() as Buffer;
      const copied = part.copy(into, filled);
      if (copied < part.length) this.#unread.unshift(part.subarray(copied));
      filled += copied;
    }
  }

  close(): void {
    this.#group?.close();
  }

  async #readStripe(): Promise<void> {
    if (this.#positionBytes >= this.#endBytes) throw new RangeError('a read goes past its range');
    if (this.#group === undefined || this.#positionBytes >= this.#group.endBytes) {
      this.#group?.close();
      const located = await this.#file.locate(this.#positionBytes, false, this.#signal);
      this.#group = new GroupReader(this.#file, located, this.#endBytes, this.#signal);
    }
    this.#unread = await this.#group.readToEndOfStripe(this.#positionBytes);
    for (const part of this.#unread) this.#positionBytes += part.length;
  }
}

/** Reads the stripes of one block group in order. It reads a stripe's cells at once, and rebuilds those that fail. */
class GroupReader {
  /** The offset in the file at which the group or the wanted range ends. */
  readonly endBytes: number;
  readonly #file: StripedFile;
  readonly #startBytes: number;
  readonly #groupBytes: number;
  readonly #signal: AbortSignal;
  /** The open read of each unit, with the stripe that it has reached. */
  readonly #streams = new Map<number, { readonly range: BlockRange; stripe: number }>();
  readonly #buffers = new Map<number, Buffer>();
  /** The units that have failed or seem to be down. They are read only if the others do not suffice. */
  readonly #suspects = new Set<number>();

  constructor(file: StripedFile, located: LocatedBlock, wantedEndBytes: number, signal: AbortSignal) {
    this.#file = file;
    this.#signal = signal;
    this.#startBytes = located.offset.toNumber();
    this.#groupBytes = located.block.bytes.toNumber();
    this.endBytes = Math.min(this.#startBytes + this.#groupBytes, wantedEndBytes);
    for (let unit = 0; unit < file.code.units; unit += 1) {
      const replicas = replicasOfUnit(located, unit);
      if (replicas.every(({ node }) => file.cluster.dataNodes.isAvoided(node))) this.#suspects.add(unit);
    }
  }

  /** The parts are valid until the next call. */
  async readToEndOfStripe(positionBytes: number): Promise<Buffer[]> {
    const { stripeBytes, cellBytes } = this.#file.code;
    const stripe = Math.floor((positionBytes - this.#startBytes) / stripeBytes);
    const stripeStart = this.#offsetOf(stripe);
    const from = positionBytes - stripeStart;
    const to = Math.min(stripeBytes, this.endBytes - stripeStart);
    const wanted: number[] = [];
    for (let unit = Math.floor(from / cellBytes); unit * cellBytes < to; unit += 1) wanted.push(unit);
    const cells = await this.#cellsOf(stripe, wanted);
    return wanted.map((unit) =>
      (cells.get(unit) as Buffer).subarray(Math.max(0, from - unit * cellBytes), to - unit * cellBytes),
    );
  }

  close(): void {
    for (const { range } of this.#streams.values()) range.close();
  }

  async #cellsOf(stripe: number, wanted: readonly number[]): Promise<Map<number, Buffer>> {
    const { code } = this.#file;
    const cells = new Map<number, Buffer>();
    const failures = new Map<number, FerryError>();
    const readAll = async (units: readonly number[]): Promise<void> => {
      const results = await Promise.allSettled(units.map((unit) => this.#readCell(unit, stripe)));
      for (const [index, result] of results.entries()) {
        const unit = units[index] as number;
        if (result.status === 'fulfilled') cells.set(unit, result.value);
        else if (hasKind(result.reason, 'corrupt', 'unavailable')) failures.set(unit, result.reason as FerryError);
        else throw result.reason;
      }
    };
    // A cell past the end of the data is empty, and costs no read.
    const costOf = (unit: number): number =>
      this.#cellBytesOf(unit, stripe) === 0 ? 0 : this.#suspects.has(unit) ? 2 : 1;
    const untriedUnits = (): number[] =>
      Array.from({ length: code.units }, (_, unit) => unit).filter((unit) => !cells.has(unit) && !failures.has(unit));

    await readAll(wanted.filter((unit) => !this.#suspects.has(unit)));
    while (wanted.some((unit) => !cells.has(unit)) && cells.size < code.dataUnits) {
      const untried = untriedUnits().sort((a, b) => costOf(a) - costOf(b));
      if (untried.length === 0) throw this.#unreadableError(stripe, [...failures.values()], cells.size);
      await readAll(untried.slice(0, code.dataUnits - cells.size));
    }
    const missing = wanted.filter((unit) => !cells.has(unit));
    if (missing.length === 0) return cells;
    const known = new Map(cells);
    // Hadoop has had faults that store a wrong unit with right checksums. A spare cell shows those.
    const spare = untriedUnits().findLast((unit) => costOf(unit) === 1);
    if (spare !== undefined) await readAll([spare]);
    if (spare !== undefined && !this.#agrees(spare, cells.get(spare), known)) {
      await readAll(missing.filter((unit) => !failures.has(unit)));
      if (missing.every((unit) => cells.has(unit))) return cells;
      const detail = `a cell of the stripe at byte ${this.#offsetOf(stripe)} cannot be read, and the others contradict each other; run hdfs debug verifyEC on it`;
      throw storeError('corrupt', detail, this.#file.operation);
    }
    for (const unit of missing) {
      const cell = this.#bufferFor(unit, stripe);
      code.compute(unit, known, cell);
      cells.set(unit, cell);
    }
    return cells;
  }

  /** Whether a cell is what the known ones make it. One that could not be read contradicts nothing. */
  #agrees(unit: number, cell: Buffer | undefined, known: ReadonlyMap<number, Buffer>): boolean {
    if (cell === undefined) return true;
    const computed = Buffer.allocUnsafe(cell.length);
    this.#file.code.compute(unit, known, computed);
    return computed.equals(cell);
  }

  #offsetOf(stripe: number): number {
    return this.#startBytes + stripe * this.#file.code.stripeBytes;
  }

  async #readCell(unit: number, stripe: number): Promise<Buffer> {
    const cell = this.#bufferFor(unit, stripe);
    if (cell.length === 0) return cell;
    let stream = this.#streams.get(unit);
    if (stream?.stripe !== stripe) {
      stream?.range.close();
      stream = { range: this.#openUnit(unit, stripe), stripe };
      this.#streams.set(unit, stream);
    }
    try {
      await stream.range.read(cell);
    } catch (error) {
      this.#suspects.add(unit);
      throw error;
    }
    stream.stripe += 1;
    return cell;
  }

  #openUnit(unit: number, stripe: number): BlockRange {
    const { code, cluster, operation } = this.#file;
    const unitBytes = code.unitBytes(unit, this.#groupBytes);
    const blockMap: BlockMap = {
      operation,
      blockAt: async (_, refresh, signal) => {
        const located = await this.#file.locate(this.#startBytes, refresh, signal);
        return { replicas: replicasOfUnit(located, unit), offsetBytes: 0, lengthBytes: unitBytes };
      },
    };
    const from = stripe * code.cellBytes;
    const to = Math.min(unitBytes, Math.ceil((this.endBytes - this.#startBytes) / code.stripeBytes) * code.cellBytes);
    return new BlockRange(blockMap, cluster, from, to - from, this.#signal);
  }

  #cellBytesOf(unit: number, stripe: number): number {
    const { code } = this.#file;
    return Math.min(code.cellBytes, Math.max(0, code.unitBytes(unit, this.#groupBytes) - stripe * code.cellBytes));
  }

  /** A unit's first cell is its longest, so one buffer serves all its later cells. */
  #bufferFor(unit: number, stripe: number): Buffer {
    const length = this.#cellBytesOf(unit, stripe);
    const buffer = this.#buffers.get(unit) ?? Buffer.allocUnsafe(length);
    this.#buffers.set(unit, buffer);
    return buffer.subarray(0, length);
  }

  /** If the stripe would be whole once the DataNodes are back, this is an outage. Otherwise the file is damaged. */
  #unreadableError(stripe: number, failures: readonly FerryError[], cellCount: number): FerryError {
    const { code, operation } = this.#file;
    const outages = failures.filter(({ kind }) => kind === 'unavailable');
    if (outages[0] !== undefined && cellCount + outages.length >= code.dataUnits) return outages[0];
    const detail = `${failures.length} of the ${code.units} cells of the stripe at byte ${this.#offsetOf(stripe)} are missing or corrupt, which is too many to rebuild it; run hdfs fsck on it`;
    return storeError('corrupt', detail, operation);
  }
}

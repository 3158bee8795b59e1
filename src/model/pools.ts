/** The free space that ferry leaves: so many bytes, and such a share of the whole. */
export interface Reserve {
  readonly bytes: number;
  readonly percent: number;
}

/** `storagePools` and `poolReserve`. */
export interface Pools {
  /** Each ends with `/`. */
  readonly paths: readonly string[];
  readonly reserve: Reserve;
}

export interface Space {
  readonly freeBytes: number;
  readonly totalBytes: number;
}

export function reservedBytes({ bytes, percent }: Reserve, { totalBytes }: Space): number {
  return bytes + Math.ceil((totalBytes * percent) / 100);
}

export type AuditMode = 'simple' | 'general' | 'detailed';

export interface LocalLocation {
  readonly type: 'local';
  /** Absolute, and ends with `/`. */
  readonly prefix: string;
}

export interface Address {
  readonly host: string;
  readonly port: number;
}

export interface HdfsLocation {
  readonly type: 'hdfs';
  readonly prefix: string;
  readonly nameNodes: readonly Address[];
  readonly user: string;
}

export type SourceLocation = LocalLocation | HdfsLocation;
export type DestinationLocation = LocalLocation;

/** A job file, checked. The ledger keeps it as JSON. Where a tuning value is absent, ferry chooses. */
export interface JobSettings {
  readonly name: string;
  readonly source: SourceLocation;
  readonly destination: DestinationLocation;
  readonly auditMode: AuditMode;
  readonly isAuditAfterImport: boolean;
  /** Unix seconds. Files changed later are not audited; 0 audits all. */
  readonly lastModify: number;
  readonly isSkipExistFile: boolean;
  readonly taskObjectCountLimit?: number;
  readonly taskObjectSizeLimit?: number;
  readonly scanThreadCount?: number;
  readonly maxMultiThreadScanDepth?: number;
  readonly multipartUploadThreshold?: number;
  readonly multipartUploadPartSize?: number;
  readonly uploadThreadNumPerLargeFile?: number;
}

/** `clean` takes a job to `deleting`, then to `forgotten`; the tracker drops it once its lines are in the file log. */
export type JobLife = 'live' | 'deleting' | 'forgotten';

export function formatAddress({ host, port }: Address): string {
  return `${host.includes(':') ? `[${host}]` : host}:${port}`;
}

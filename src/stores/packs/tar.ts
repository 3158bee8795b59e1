// The headers of a POSIX (pax) tar file, with the records that GNU tar uses for ACLs and extended attributes. All text here has
// one character for each byte. The libraries for tar take names and attributes as Unicode, and would change other bytes.

import {
  accessEntriesOf,
  aclOf,
  formatAclEntry,
  grantsAccess,
  modeWithoutAcl,
  NO_ACL,
  parseAclEntry,
  type AclEntry,
} from '../../model/acl.ts';
import { hasXattrs, NO_XATTRS, type Metadata, type Xattrs } from '../../model/metadata.ts';
import type { Principal } from '../../model/owner.ts';
import { pathFrom, textOf, type RelativePath } from '../../model/relative-path.ts';
import { isText } from '../net/names.ts';

const TAR_BLOCK_BYTES = 512;
/** Two blocks of zeros end an archive. */
export const END_BYTES = 2 * TAR_BLOCK_BYTES;

/** The offset and the length of each field of a header. */
const FIELDS = {
  name: [0, 100],
  mode: [100, 8],
  uid: [108, 8],
  gid: [116, 8],
  size: [124, 12],
  mtime: [136, 12],
  checksum: [148, 8],
  type: [156, 1],
  magic: [257, 8],
  uname: [265, 32],
  gname: [297, 32],
} as const;
type Field = keyof typeof FIELDS;

/** A number has one octal digit for each byte of its field but the last. */
const NUMBER_LIMITS = { uid: 8 ** 7, gid: 8 ** 7, mtime: 8 ** 11 };
const MAGIC = 'ustar\x0000';
const SPACE = 0x20;
const ZERO = 0x30;
const TYPES = { file: '0', directory: '5', extended: 'x' };
const ID_FIELDS = [
  ['user', 'uid', 'uname'],
  ['group', 'gid', 'gname'],
] as const;
const ACCESS_ACL = 'SCHILY.acl.access';
const DEFAULT_ACL = 'SCHILY.acl.default';
const XATTR = 'SCHILY.xattr.';

export interface TarHeader {
  readonly path: RelativePath;
  readonly kind: 'file' | 'directory';
  readonly sizeBytes: number;
  readonly mtimeUs: number;
  /** A user or a group that is given by name gets the id 0, which counts where the name is unknown. */
  readonly metadata: Metadata;
}

export interface TarEntry extends TarHeader {
  readonly content: Buffer;
  /** The bytes from the start of its headers to the start of the next entry. */
  readonly lengthBytes: number;
}

/** An entry whose length is known, and that can be written once the archive has its buffer. */
export class NewTarEntry {
  readonly header: TarHeader;
  readonly lengthBytes: number;
  readonly content: Buffer | undefined;
  readonly #records: string;

  constructor(header: TarHeader, content?: Buffer) {
    this.header = header;
    this.content = content;
    this.#records = recordsFor(header);
    const extendedBytes = this.#records === '' ? 0 : TAR_BLOCK_BYTES + padded(this.#records.length);
    this.lengthBytes = extendedBytes + TAR_BLOCK_BYTES + padded(header.sizeBytes);
  }

  /** The buffer must hold zeros there. */
  writeTo(archive: Buffer, offsetBytes: number): void {
    const { kind, sizeBytes, mtimeUs, metadata } = this.header;
    const { mode, acl = NO_ACL, owner } = metadata;
    const records = this.#records;
    let at = offsetBytes;
    if (records !== '') {
      writeBlock(archive, at, {
        name: 'PaxHeader',
        mode: 0o600,
        uid: 0,
        gid: 0,
        size: records.length,
        mtime: 0,
        type: TYPES.extended,
      });
      archive.write(records, at + TAR_BLOCK_BYTES, 'latin1');
      at += TAR_BLOCK_BYTES + padded(records.length);
    }
    const [user = 0, group = 0] = [owner?.user, owner?.group];
    writeBlock(archive, at, {
      name: storedPathOf(this.header),
      // A tar that sets no ACL must not give the owning group the rights of the ACL's mask.
      mode: modeWithoutAcl(mode, acl),
      uid: typeof user === 'number' && fits('uid', user) ? user : 0,
      gid: typeof group === 'number' && fits('gid', group) ? group : 0,
      uname: typeof user === 'string' ? pathFrom(user) : undefined,
      gname: typeof group === 'string' ? pathFrom(group) : undefined,
      size: sizeBytes,
      mtime: fits('mtime', mtimeUs / 1e6) ? Math.floor(mtimeUs / 1e6) : 0,
      type: TYPES[kind],
    });
    this.content?.copy(archive, at + TAR_BLOCK_BYTES);
  }
}

/** Reads the entry at the start of `bytes`. Returns undefined if it is damaged or cut short, or if the archive ends there. */
export function readTarEntry(bytes: Buffer): TarEntry | undefined {
  let at = 0;
  let records = new Map<string, string>();
  if (isHeader(bytes, at) && textAt(bytes, at, 'type') === TYPES.extended) {
    const recordBytes = numberAt(bytes, at, 'size');
    records = parseRecords(bytes.toString('latin1', TAR_BLOCK_BYTES, TAR_BLOCK_BYTES + recordBytes));
    at = TAR_BLOCK_BYTES + padded(recordBytes);
  }
  if (!isHeader(bytes, at)) return undefined;
  const kind = textAt(bytes, at, 'type') === TYPES.directory ? 'directory' : 'file';
  const sizeBytes = numberAt(bytes, at, 'size');
  const lengthBytes = at + TAR_BLOCK_BYTES + padded(sizeBytes);
  if (!(lengthBytes <= bytes.length)) return undefined;
  const [user, group] = ID_FIELDS.map(([, id, name]): Principal => {
    const text = records.get(name) ?? textAt(bytes, at, name);
    return text === '' ? Number(records.get(id) ?? numberAt(bytes, at, id)) : textOf(text as RelativePath);
  }) as [Principal, Principal];
  const time = records.get('mtime');
  return {
    path: (records.get('path') ?? textAt(bytes, at, 'name')).replace(/\/$/, '') as RelativePath,
    kind,
    sizeBytes,
    mtimeUs: time === undefined ? numberAt(bytes, at, 'mtime') * 1e6 : Number(time.replace('.', '')),
    metadata: {
      ...permissionsIn(records, numberAt(bytes, at, 'mode')),
      owner: { user, group },
      xattrs: xattrsIn(records),
    },
    content: bytes.subarray(at + TAR_BLOCK_BYTES, at + TAR_BLOCK_BYTES + sizeBytes),
    lengthBytes,
  };
}

function storedPathOf({ path, kind }: TarHeader): string {
  return kind === 'directory' ? `${path}/` : path;
}

/** Returns the extended records for all that the header's own fields cannot hold. */
function recordsFor(header: TarHeader): string {
  const { mtimeUs, metadata } = header;
  const { mode, owner, acl = NO_ACL } = metadata;
  const path = storedPathOf(header);
  let records = '';
  if (path.length > FIELDS.name[1])
    records += (isText(path) ? '' : record('hdrcharset', 'BINARY')) + record('path', path);
  if (mtimeUs % 1e6 !== 0 || !fits('mtime', mtimeUs / 1e6)) {
    const digits = String(Math.abs(mtimeUs)).padStart(7, '0');
    records += record('mtime', `${mtimeUs < 0 ? '-' : ''}${digits.slice(0, -6)}.${digits.slice(-6)}`);
  }
  for (const [kind, id, name] of ID_FIELDS) {
    const principal = owner?.[kind] ?? 0;
    if (typeof principal === 'string') records += record(name, pathFrom(principal));
    else if (!fits(id, principal)) records += record(id, String(principal));
  }
  if (grantsAccess(acl)) records += record(ACCESS_ACL, formatAcl(accessEntriesOf(acl, mode)));
  if (acl.at(-1)?.isDefault) records += record(DEFAULT_ACL, formatAcl(acl.filter(({ isDefault }) => isDefault)));
  for (const [name, value] of hasXattrs(metadata) ? Object.entries(metadata.xattrs as Xattrs) : [])
    records += record(XATTR + name.replaceAll('%', '%25').replaceAll('=', '%3D'), atob(value));
  return records;
}

/** A record starts with its own length, which includes the digits of that length. */
function record(key: string, value: string): string {
  const restBytes = key.length + value.length + 3;
  const lengthBytes = restBytes + String(restBytes + String(restBytes).length).length;
  return `${lengthBytes} ${key}=${value}\n`;
}

function parseRecords(text: string): Map<string, string> {
  const records = new Map<string, string>();
  let at = 0;
  while (at < text.length) {
    const keyStart = text.indexOf(' ', at) + 1;
    const keyEnd = text.indexOf('=', keyStart);
    const end = at + Number(text.slice(at, keyStart));
    if (!(end > keyEnd && keyEnd > keyStart && keyStart > at)) break;
    records.set(text.slice(keyStart, keyEnd), text.slice(keyEnd + 1, end - 1));
    at = end;
  }
  return records;
}

function formatAcl(entries: readonly AclEntry[]): string {
  return pathFrom(entries.map((entry) => `${formatAclEntry({ ...entry, isDefault: false })}\n`).join(''));
}

/** The owner's and others' entries of an ACL, and its mask, are part of the mode. */
function permissionsIn(records: ReadonlyMap<string, string>, headerMode: number): Pick<Metadata, 'mode' | 'acl'> {
  const entriesOf = (key: string, prefix: string): AclEntry[] =>
    textOf((records.get(key) ?? '') as RelativePath)
      .split('\n')
      .flatMap((line) => parseAclEntry(prefix + line) ?? []);
  if (!records.has(ACCESS_ACL) && !records.has(DEFAULT_ACL)) return { mode: headerMode, acl: NO_ACL };
  const access = entriesOf(ACCESS_ACL, '');
  const rightsOf = (type: AclEntry['type']): number => access.find((entry) => entry.type === type)?.rights ?? 0;
  const mode = access.length === 0 ? headerMode : (headerMode & ~0o077) | (rightsOf('mask') << 3) | rightsOf('other');
  return { mode, acl: aclOf([...access, ...entriesOf(DEFAULT_ACL, 'default:')]) };
}

function xattrsIn(records: ReadonlyMap<string, string>): Xattrs {
  const pairs = [...records]
    .filter(([key]) => key.startsWith(XATTR))
    .map(([key, value]) => [key.slice(XATTR.length).replaceAll('%3D', '=').replaceAll('%25', '%'), btoa(value)]);
  return pairs.length === 0 ? NO_XATTRS : Object.fromEntries(pairs);
}

/** A text that is too long for its field is cut. A record then has all of it. */
function writeBlock(archive: Buffer, at: number, values: Partial<Record<Field, string | number>>): void {
  let sum = FIELDS.checksum[1] * SPACE + writeField(archive, at, 'magic', MAGIC);
  for (const field in values) sum += writeField(archive, at, field as Field, values[field as Field] ?? '');
  writeField(archive, at, 'checksum', sum);
}

/** A number is written in octal, with leading zeros and a final NUL. Returns the sum of the bytes. */
function writeField(archive: Buffer, at: number, field: Field, value: string | number): number {
  const start = at + FIELDS[field][0];
  const length = FIELDS[field][1];
  let sum = 0;
  if (typeof value === 'string') {
    for (let index = Math.min(value.length, length) - 1; index >= 0; index -= 1) {
      archive[start + index] = value.charCodeAt(index);
      sum += value.charCodeAt(index);
    }
    return sum;
  }
  let rest = value;
  for (let index = length - 2; index >= 0; index -= 1) {
    const digit = ZERO + (rest & 7);
    archive[start + index] = digit;
    sum += digit;
    rest = Math.floor(rest / 8);
  }
  return sum;
}

function isHeader(bytes: Buffer, at: number): boolean {
  if (!(at + TAR_BLOCK_BYTES <= bytes.length)) return false;
  const [checksumOffset, checksumBytes] = FIELDS.checksum;
  let sum = 0;
  for (let index = 0; index < TAR_BLOCK_BYTES; index += 1) {
    const isInChecksum = index >= checksumOffset && index < checksumOffset + checksumBytes;
    sum += isInChecksum ? SPACE : (bytes[at + index] as number);
  }
  return sum === numberAt(bytes, at, 'checksum');
}

function textAt(bytes: Buffer, at: number, field: Field): string {
  const [offset, length] = FIELDS[field];
  return bytes.toString('latin1', at + offset, at + offset + length).split('\0', 1)[0] as string;
}

function numberAt(bytes: Buffer, at: number, field: Field): number {
  return Number.parseInt(textAt(bytes, at, field), 8);
}

function fits(field: keyof typeof NUMBER_LIMITS, number: number): boolean {
  return number >= 0 && number < NUMBER_LIMITS[field];
}

function padded(bytes: number): number {
  return Math.ceil(bytes / TAR_BLOCK_BYTES) * TAR_BLOCK_BYTES;
}

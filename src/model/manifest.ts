// The format of a manifest, which docs/manifest.md describes for its readers. It is a stored format: fields may be added,
// and none may change its name or its meaning.

import { aclOf, formatAclEntry, NO_ACL, parseAclEntry, type AclEntry } from './acl.ts';
import { escapeBytes, unescapeBytes } from './escape.ts';
import { FerryError } from './ferry-error.ts';
import { FEATURES, formatMode, NO_XATTRS, type Feature, type Metadata, type Xattrs } from './metadata.ts';
import { principalOf, type Principal } from './owner.ts';
import { FULL_PACK_BYTES, packAttributesOf } from './pack.ts';
import type { PackMember } from './recorded-copy.ts';
import type { RelativePath } from './relative-path.ts';

export const MANIFEST_VERSION = 1;
export const HEADER_FILE = 'manifest.json' as RelativePath;

/** The content of `HEADER_FILE`. */
export interface ManifestHeader {
  readonly ferryManifest: number;
  readonly job: string;
  /** It is the same in each folder's manifest of one job. */
  readonly id: string;
  readonly run: number;
  /** When that run began. */
  readonly startedMs: number;
  /** It grows with each change of the job's files. */
  readonly revision: number;
  /** The run had ended when this was written. */
  readonly isWhole: boolean;
  /** The job had failed to copy some files then. */
  readonly hasFailures: boolean;
  /** The address of the job's source, and the machine that read it. */
  readonly source: string;
  readonly host: string;
  readonly folders: readonly { readonly path: string; readonly isUsed: boolean }[];
  /** Which of `folders` this manifest lies in. */
  readonly folder: number;
  /** The folder of the job's packs, if it writes any. */
  readonly packs?: string;
  /** The line for the source's top folder, if the source has directories. */
  readonly top?: object;
  readonly parts: readonly ManifestPart[];
}

export interface ManifestPart {
  readonly file: string;
  readonly lines: number;
  readonly bytes: number;
  readonly sha256: string;
}

/** What only the thread that copies an entry knows about it. */
export interface Description {
  readonly type: 'file' | 'directory' | 'symlink';
  readonly metadata?: Metadata;
  /** What the copy lacks, so that only the manifest has it. */
  readonly lacks: readonly Feature[];
  /** A symbolic link's target, with one character for each byte. */
  readonly target?: string;
  readonly linkKey?: string;
  /** The entry's first source, if that is not the job's source followed by the entry's path. */
  readonly source?: string;
}

/** What the catalogue knows about an entry and its copy. */
interface LineFields {
  readonly path: RelativePath;
  readonly sizeBytes: number;
  readonly mtimeUs: number;
  readonly copyMtimeUs: number;
  /** `ALGORITHM:HEX`, or empty. */
  readonly checksum: string;
  readonly recordedMs: number;
  readonly member?: PackMember;
}

export type ManifestLine = Description & LineFields;

/** A line that cancels the earlier lines for a path. */
export interface RemovalLine extends Pick<LineFields, 'path' | 'recordedMs'> {
  readonly removed: 'file' | 'directory';
}

/** What an entry of the source carries from a manifest to its task. The ledger stores it. */
export interface ManifestReference {
  /** The text of the entry's line. */
  readonly line: string;
  readonly firstSource: string;
  /** The directory whose `.ferry/` holds the manifest. */
  readonly root: RelativePath;
  /** The file is to be read from this pack. The pack's path is below the source's top folder. */
  readonly member?: PackMember;
}

/** Returns the last fields of a line, as JSON without braces. */
export function formatDescription({ type, metadata, lacks, target, linkKey, source }: Description): string {
  const { mode, owner, acl = NO_ACL, nfs4Acl, xattrs = NO_XATTRS } = metadata ?? {};
  const attributes = Object.entries(xattrs).map(([name, value]) => [escapeBytes(name), value]);
  const fields = {
    type,
    target: target && escapeBytes(target),
    mode: mode === undefined ? undefined : formatMode(mode),
    user: owner?.user,
    group: owner?.group,
    acl: acl.length === 0 ? undefined : acl.map(formatAclEntry),
    nfs4Acl: nfs4Acl || undefined,
    xattrs: attributes.length === 0 ? undefined : Object.fromEntries(attributes),
    hardLink: linkKey,
    lacks: lacks.length === 0 ? undefined : lacks,
    source,
  };
  return JSON.stringify(fields).slice(1, -1);
}

/** `fields` are all other fields, as JSON without braces. */
export function formatLine(path: RelativePath, fields: string): string {
  return `{"path":${JSON.stringify(escapeBytes(path))},${fields}}`;
}

export function formatRemoval({ path, removed, recordedMs }: RemovalLine): string {
  return JSON.stringify({ path: escapeBytes(path), removed, recordedMs });
}

/** Returns the address of an entry below the address of a source. */
export function sourceAddressOf(source: string, path: RelativePath): string {
  return source + escapeBytes(path);
}

// A manifest may come from anywhere, so each field is checked as it is read.

type Json = Readonly<Record<string, unknown>>;

export function parseHeader(text: string): ManifestHeader {
  const header = parseObject(text);
  const version = numberIn(header, 'ferryManifest');
  if (version > MANIFEST_VERSION)
    throw new FerryError('manifest', `its version is ${version}, which needs a newer ferry`);
  const folders = listIn(header, 'folders').map((folder) => ({
    path: textIn(folder as Json, 'path'),
    isUsed: (folder as Json).isUsed === true,
  }));
  const parts = listIn(header, 'parts').map((part) => ({
    file: textIn(part as Json, 'file', /^[\w-]+\.jsonl$/),
    lines: numberIn(part as Json, 'lines'),
    bytes: numberIn(part as Json, 'bytes'),
    sha256: textIn(part as Json, 'sha256'),
  }));
  return {
    ferryManifest: version,
    job: textIn(header, 'job'),
    id: textIn(header, 'id'),
    run: numberIn(header, 'run'),
    startedMs: numberIn(header, 'startedMs'),
    revision: numberIn(header, 'revision'),
    isWhole: header.isWhole === true,
    hasFailures: header.hasFailures === true,
    source: textIn(header, 'source'),
    host: textIn(header, 'host'),
    folders,
    folder: numberIn(header, 'folder'),
    packs: header.packs === undefined ? undefined : textIn(header, 'packs'),
    top: header.top as object | undefined,
    parts,
  };
}

export function parseLine(text: string): ManifestLine | RemovalLine {
  const line = parseObject(text);
  const path = unescapeBytes(textIn(line, 'path')) as RelativePath;
  const recordedMs = numberIn(line, 'recordedMs');
  const optionalText = (name: string, pattern?: RegExp): string | undefined =>
    line[name] === undefined ? undefined : textIn(line, name, pattern);
  const removed = optionalText('removed', /^(file|directory)$/) as RemovalLine['removed'] | undefined;
  if (removed !== undefined) return { path, recordedMs, removed };
  const type = textIn(line, 'type', /^(file|directory|symlink)$/) as Description['type'];
  const mtimeUs = numberIn(line, 'mtimeUs');
  const lacks = line.lacks === undefined ? [] : listIn(line, 'lacks');
  return {
    path,
    recordedMs,
    type,
    sizeBytes: numberIn(line, 'size'),
    mtimeUs,
    copyMtimeUs: line.copyMtimeUs === undefined ? mtimeUs : numberIn(line, 'copyMtimeUs'),
    checksum: optionalText('checksum', /^(CRC32C|CRC64|MD5):[\da-f]+$/) ?? '',
    member: line.pack === undefined ? undefined : memberIn(line),
    metadata: line.mode === undefined ? undefined : metadataIn(line),
    lacks: lacks.length === 0 ? [] : FEATURES.filter((feature) => lacks.includes(feature)),
    target: type === 'symlink' ? unescapeBytes(textIn(line, 'target', /./s)) : undefined,
    linkKey: optionalText('hardLink'),
    source: optionalText('source'),
  };
}

export function lineOf({ line }: ManifestReference): ManifestLine {
  return parseLine(line) as ManifestLine;
}

/** The pack must lie in a folder of packs, directly below the manifest's own folder. */
function memberIn(line: Json): PackMember {
  const [pack, offsetBytes, lengthBytes] = listIn(line, 'pack') as PackMember;
  const isPack = typeof pack === 'string' && pack.split('/').length === 2 && packAttributesOf(pack) !== undefined;
  const isRange = [offsetBytes, lengthBytes].every((bytes) => Number.isInteger(bytes) && bytes >= 0);
  if (!isPack || !isRange || lengthBytes > FULL_PACK_BYTES || line.type !== 'file') throw invalidFieldError('pack');
  return [pack, offsetBytes, lengthBytes];
}

function metadataIn(line: Json): Metadata {
  const principalIn = (name: string): Principal =>
    principalOf(typeof line[name] === 'number' ? String(line[name]) : textIn(line, name, /./s));
  const entries = line.acl === undefined ? [] : listIn(line, 'acl').map((entry) => parseAclEntry(String(entry)));
  if (entries.includes(undefined)) throw invalidFieldError('acl');
  return {
    mode: Number.parseInt(textIn(line, 'mode', /^[0-7]{4}$/), 8),
    owner: line.user === undefined ? undefined : { user: principalIn('user'), group: principalIn('group') },
    acl: entries.length === 0 ? NO_ACL : aclOf(entries as AclEntry[]),
    nfs4Acl: line.nfs4Acl === undefined ? undefined : textIn(line, 'nfs4Acl'),
    xattrs: line.xattrs === undefined ? NO_XATTRS : xattrsIn(line.xattrs as Json),
  };
}

/** The attributes in `system.` are ACLs, which have fields of their own. */
function xattrsIn(attributes: Json): Xattrs {
  const pairs = Object.keys(attributes ?? {}).map((name) => [unescapeBytes(name), textIn(attributes, name)] as const);
  if (pairs.some(([name]) => !/^(?!system\.)\w+\./.test(name) || name.includes('\0')))
    throw invalidFieldError('xattrs');
  return Object.fromEntries(pairs);
}

function parseObject(text: string): Json {
  try {
    return (JSON.parse(text) ?? {}) as Json;
  } catch (error) {
    throw new FerryError('manifest', 'it is not valid JSON', { cause: error });
  }
}

function textIn(object: Json | null, name: string, pattern?: RegExp): string {
  const value = object?.[name];
  if (typeof value !== 'string' || pattern?.test(value) === false) throw invalidFieldError(name);
  return value;
}

function numberIn(object: Json | null, name: string): number {
  const value = object?.[name];
  if (!Number.isInteger(value)) throw invalidFieldError(name);
  return value as number;
}

function listIn(object: Json, name: string): readonly unknown[] {
  const value = object[name];
  if (!Array.isArray(value)) throw invalidFieldError(name);
  return value;
}

function invalidFieldError(name: string): FerryError {
  return new FerryError('manifest', `its field ${name} is missing or invalid`);
}

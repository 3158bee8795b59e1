// Finds out which files of a source are open for writing, and which the job's login may not read.

import { accessSync, constants, readdirSync, readFileSync, readlinkSync } from 'node:fs';
import type { Entry } from '../../../model/entry.ts';
import { codeOf, hasKind } from '../../../model/ferry-error.ts';
import { sourceFoldersOf, sourcePrefixOf, type JobSettings } from '../../../model/job.ts';
import { Prefix } from '../../../model/relative-path.ts';
import { hasOwnerNames } from '../../../model/store-types.ts';
import type { Source } from '../../../stores/contract/source.ts';
import { realFolderOf } from '../../../stores/fs/local/volumes.ts';
import { NEVER_ABORTED } from '../../../util/concurrency.ts';

const MAX_TESTED_CLASSES = 10_000;
const READ_BY_OTHERS = 0o004;
const READ_BY_ANYONE = 0o444;
const WRITE_FLAGS = constants.O_WRONLY | constants.O_RDWR;

export class FileAccess {
  readonly #settings: JobSettings;
  readonly #source: Source;
  readonly #openPaths: ReadonlySet<string>;
  /** Whether HDFS has refused the first file with a certain mode and owner. */
  readonly #refusals = new Map<string, Promise<boolean>>();

  constructor(settings: JobSettings, source: Source) {
    this.#settings = settings;
    this.#source = source;
    const folders = sourceFoldersOf(settings).map(({ prefix }) => realFolderOf(prefix));
    const open = folders.length === 0 ? [] : filesOpenForWriting();
    this.#openPaths = new Set(
      open.flatMap((path) =>
        folders.filter((folder) => path.startsWith(folder)).map((folder) => path.slice(folder.length)),
      ),
    );
  }

  isOpen({ isOpen, path }: Entry): boolean {
    return isOpen === true || this.#openPaths.has(path);
  }

  /** It opens nothing on an SFTP or FTP server, which may be a mailbox that removes a file when it is read. */
  isUnreadable(entry: Entry): boolean | Promise<boolean> {
    const { type } = this.#settings.source;
    const { metadata, manifest } = entry;
    if (entry.lacksAttributes) return true;
    if (entry.kind !== 'file' || manifest?.member !== undefined) return false;
    if (type === 'local') return this.#isRefusedLocally(entry);
    if (metadata === undefined || metadata.mode & READ_BY_OTHERS) return false;
    return hasOwnerNames(type) ? this.#isRefusedByHdfs(entry) : (metadata.mode & READ_BY_ANYONE) === 0;
  }

  #isRefusedLocally(entry: Entry): boolean {
    try {
      accessSync(new Prefix(sourcePrefixOf(this.#settings, entry)).resolveFast(entry.path), constants.R_OK);
      return false;
    } catch (error) {
      return codeOf(error) !== 'ENOENT';
    }
  }

  /** Opening each file would take as long as copying a small one, so one file answers for all that are like it. */
  #isRefusedByHdfs(entry: Entry): Promise<boolean> {
    const key = JSON.stringify([entry.metadata?.mode, entry.metadata?.owner]);
    const known = this.#refusals.get(key);
    if (known !== undefined) return known;
    const isRefused = this.#source.open(entry, NEVER_ABORTED).then(
      (file) => file.close().then(() => false),
      (error: unknown) => hasKind(error, 'denied'),
    );
    if (this.#refusals.size < MAX_TESTED_CLASSES) this.#refusals.set(key, isRefused);
    return isRefused;
  }
}

/** It sees only this machine's processes, and without root only those of the same user. Paths have one character a byte. */
function filesOpenForWriting(): string[] {
  // A process may end, or close a file, at any moment.
  const orNothing = <Item>(read: () => Item[]): Item[] => {
    try {
      return read();
    } catch {
      return [];
    }
  };
  const pathIfWritten = (pid: string, fd: string): string[] => {
    const flags = /^flags:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/fdinfo/${fd}`, 'latin1'))?.[1] ?? '0';
    return Number.parseInt(flags, 8) & WRITE_FLAGS ? [readlinkSync(`/proc/${pid}/fd/${fd}`, 'latin1')] : [];
  };
  return readdirSync('/proc')
    .filter((name) => /^\d+$/.test(name))
    .flatMap((pid) =>
      orNothing(() => readdirSync(`/proc/${pid}/fd`)).flatMap((fd) => orNothing(() => pathIfWritten(pid, fd))),
    );
}

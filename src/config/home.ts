import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, statfsSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { usageError } from '../model/ferry-error.ts';
import type { Role } from '../model/member.ts';
import { isNetworkMount } from '../system/file-system-types.ts';
import { readSettingsText } from './read-text.ts';
import { parseSystemFile, systemFilePath, type ParsedSystem } from './system-file.ts';
import { expandEnvironment } from './values.ts';

/** The ledger is in `directory` on this machine or, if `url` is set, on a PostgreSQL server. */
export interface LedgerLocation {
  readonly directory: string;
  readonly url?: string;
  readonly secret?: string;
}

/** The folders of one installation, and its `sys.properties` as it was when this process started. */
export class Home {
  readonly directory: string;
  readonly system: ParsedSystem;
  readonly workingDirectory: string;
  readonly logDirectory: string;

  private constructor(directory: string, system: ParsedSystem) {
    this.directory = directory;
    this.system = system;
    this.workingDirectory = resolve(directory, system.settings.workingDir);
    this.logDirectory = join(this.workingDirectory, 'logs');
  }

  static async load(directory: string): Promise<Home> {
    const path = systemFilePath(resolve(directory));
    return new Home(resolve(directory), parseSystemFile(path, (await readSettingsText(path)) ?? ''));
  }

  get ledgerDirectory(): string {
    const { ledgerDir } = this.system.settings;
    if (ledgerDir !== undefined) return resolve(this.directory, ledgerDir);
    return existsSync(this.#pointerPath) ? readFileSync(this.#pointerPath, 'utf8').trim() : this.workingDirectory;
  }

  /** A wrong `ledgerUrl` stops every command. Falling back to the embedded ledger would report that no job exists. */
  get ledgerLocation(): LedgerLocation {
    const { ledgerUrl, ledgerSecret } = this.system.settings;
    const url = ledgerUrl && expandEnvironment(process.env, ledgerUrl);
    const secret = ledgerSecret && expandEnvironment(process.env, ledgerSecret);
    if (url !== undefined && !(/^postgres(ql)?:\/\//i.test(url) && URL.canParse(url))) {
      throw usageError(
        'ledgerUrl must be postgres://USER:PASSWORD@HOST:PORT/DATABASE, with any / # ? in the password as %2F %23 %3F',
      );
    }
    return { directory: this.ledgerDirectory, url, secret: secret || undefined };
  }

  daemonLogPath(role: Role): string {
    return join(this.logDirectory, `${role}.log`);
  }

  cataloguePath(jobId: string): string {
    return join(this.ledgerDirectory, 'catalogues', `${jobId}.sqlite`);
  }

  reportsDirectory(jobName: string): string {
    return join(this.workingDirectory, 'reports', jobName);
  }

  jobDirectory(jobName: string): string {
    return join(this.workingDirectory, 'master', 'jobs', jobName);
  }

  /** The list of the files whose move to the trash waits for `resume --accept`. */
  heldDeletionsPath(jobName: string): string {
    return join(this.jobDirectory(jobName), 'held_deletions.list');
  }

  failedTasksDirectory(jobName: string): string {
    return join(this.jobDirectory(jobName), 'failed_tasks');
  }

  /** Creates the folders. Returns a notice for the operator if the ledger had to go outside the working directory. */
  prepare(): string | undefined {
    mkdirSync(this.logDirectory, { recursive: true });
    let notice: string | undefined;
    const hasNoLedgerDirectory = this.system.settings.ledgerDir === undefined && !existsSync(this.#pointerPath);
    if (hasNoLedgerDirectory && isNetworkMount(statfsSync(this.workingDirectory).type)) {
      const name = createHash('sha256').update(this.workingDirectory).digest('hex').slice(0, 12);
      const chosen = join(homedir(), '.local', 'state', 'ferry', name);
      writeFileSync(this.#pointerPath, `${chosen}\n`, { flush: true });
      notice = `${this.workingDirectory} is on a network mount, where SQLite is unsafe, so the ledger is kept in ${chosen}`;
    }
    mkdirSync(this.ledgerDirectory, { recursive: true, mode: 0o700 });
    if (isNetworkMount(statfsSync(this.ledgerDirectory).type)) {
      throw usageError(`${this.ledgerDirectory} is on a network mount; set ledgerDir to a folder on a local disk`);
    }
    return notice;
  }

  /** The file that names the ledger's folder, if `prepare` had to choose one on a local disk. */
  get #pointerPath(): string {
    return join(this.workingDirectory, 'ledger.location');
  }
}

// Logs in to Kerberos for one side of a job, and explains what is wrong if that fails.

import { createHash } from 'node:crypto';
import { readSecretFile } from '../../config/credentials-file.ts';
import { FerryError } from '../../model/ferry-error.ts';
import { SYSTEM_KRB5_CONFIG, type KerberosLogin } from '../../model/location.ts';
import { GSSAPI_LIBRARY, GssContext, GssError, MissingLibraryError } from '../../system/gssapi.ts';
import type { CredentialStore, GssName } from '../../system/gssapi.ts';
import { callSync } from '../../system/libc.ts';
import { NEVER_ABORTED } from '../../util/concurrency.ts';
import { lockName } from './connection-slots.ts';

export const CLOCK_REMEDY = 'the clocks of this machine, the KDC and the cluster must agree within five minutes';

/** The first two bytes of each keytab that MIT Kerberos, Heimdal, Java or Active Directory writes. */
const KEYTAB_MAGIC = 0x0502;

/** The library's messages are not translated, since Node does not set the locale. */
const REMEDIES: readonly [RegExp, (side: string) => string][] = [
  [/clock skew|not yet valid/i, () => CLOCK_REMEDY],
  [/^server not found/i, (side) => `check the server's principal and host name, and the realms in ${side}Krb5Config`],
  [/^client not found/i, (side) => `check ${side}Principal`],
  [/preauthentication|integrity check|password incorrect/i, (side) => `${side}Keytab has a wrong or outdated key`],
  [/KDC|realm|profile|configuration file/i, (side) => `check the realms and KDCs in ${side}Krb5Config`],
];

export class KerberosError extends FerryError {
  constructor(detail: string, cause?: unknown) {
    super('unavailable', detail, { cause });
  }
}

export class Kerberos {
  readonly #login: KerberosLogin;
  readonly #side: string;

  /** `side` is how the keys of this login begin, for use in messages. */
  constructor(login: KerberosLogin, side: string) {
    this.#login = login;
    this.#side = side;
  }

  /**
   * Returns a new context, which the caller must close, and its first token for the server. With a keytab, the library
   * gets a new ticket whenever half of the old one's lifetime has passed.
   */
  async begin(server: GssName): Promise<{ context: GssContext; token: Buffer }> {
    const { principal, krb5Config = SYSTEM_KRB5_CONFIG } = this.#login;
    this.#checkFiles();
    const context = new GssContext();
    // The library reads its configuration from the environment, which all threads and both sides of a job share.
    const unlock = await lockName(`KRB5_CONFIG of ${process.pid}`, NEVER_ABORTED);
    let step = `log in to Kerberos ${this.#describe()}`;
    try {
      callSync('setenv', 'KRB5_CONFIG', krb5Config, 1);
      await context.logIn(principal, this.#credentialStore());
      step = `get a Kerberos ticket for ${server.text} ${this.#describe()}`;
      return { context, token: await context.begin(server) };
    } catch (error) {
      context.close();
      throw this.#explain(error, step);
    } finally {
      unlock();
    }
  }

  /** Returns the `Authorization` header for one request to a web server (SPNEGO, RFC 4559). */
  async negotiateHeader(origin: string): Promise<string> {
    const { context, token } = await this.begin({ text: `HTTP@${new URL(origin).hostname}`, type: 'host-based' });
    context.close();
    return `Negotiate ${token.toString('base64')}`;
  }

  /** The library reports a file that it cannot use only as missing credentials. */
  #checkFiles(): void {
    const { keytab, krb5Config } = this.#login;
    // The library skips a missing file in a list of several.
    if (krb5Config !== undefined && !krb5Config.includes(':')) readSecretFile(krb5Config);
    const bytes = keytab === undefined ? undefined : readSecretFile(keytab);
    if (bytes !== undefined && (bytes.length < 2 || bytes.readUInt16BE() !== KEYTAB_MAGIC))
      throw new KerberosError(`${keytab} is not a keytab; check ${this.#side}Keytab`);
  }

  #credentialStore(): CredentialStore {
    const { keytab, ticketCache } = this.#login;
    if (keytab === undefined) return ticketCache === undefined ? {} : { ccache: ticketCache };
    const name = createHash('sha256').update(JSON.stringify(this.#login)).digest('hex');
    return { client_keytab: `FILE:${keytab}`, ccache: `MEMORY:${name}` };
  }

  #describe(): string {
    const { keytab, principal, ticketCache } = this.#login;
    const cache = ticketCache === undefined ? 'the default ticket cache' : `the ticket cache ${ticketCache}`;
    return `${principal === undefined ? '' : `as ${principal} `}with ${keytab === undefined ? cache : `the keytab ${keytab}`}`;
  }

  #explain(error: unknown, step: string): unknown {
    const side = this.#side;
    if (error instanceof MissingLibraryError) {
      const remedy = 'install the package libgssapi-krb5-2 or krb5-libs';
      return new KerberosError(
        `Kerberos needs the library ${GSSAPI_LIBRARY}, which cannot be loaded; ${remedy}`,
        error,
      );
    }
    if (!(error instanceof GssError)) return error;
    const usualRemedy =
      this.#login.keytab === undefined
        ? `run kinit, or set ${side}Keytab`
        : `check with klist -k that ${side}Keytab has a key for ${side}Principal`;
    const remedy = REMEDIES.find(([pattern]) => pattern.test(error.message))?.[1](side) ?? usualRemedy;
    return new KerberosError(`cannot ${step}: ${error.message}; ${remedy}`, error);
  }
}

import { scryptSync } from 'node:crypto';
import {
  OperationNodeTransformer,
  type InsertQueryNode,
  type KyselyPlugin,
  type PluginTransformQueryArgs,
  type PluginTransformResultArgs,
  type PrimitiveValueListNode,
  type QueryResult,
  type RootOperationNode,
  type UnknownRow,
  type ValueNode,
} from 'kysely';
import { FerryError } from '../../model/ferry-error.ts';
import { ENCRYPTED_PREFIX } from '../../model/location.ts';
import { decrypt, encrypt } from '../../util/encryption.ts';

/** A field of a login, in the JSON of a job's settings or a run's anchors. Inside another string, its quotes would be escaped. */
const FIELD = /"(accessKey|secretKey|sessionToken|proxy)":("(?:[^"\\]|\\.)*")/g;

/**
 * Encrypts logins on their way into the tables of jobs and runs, and opens them on their way out. What this machine's
 * secret does not open stays sealed, so that everything else about the job can still be read and changed.
 */
export class CredentialEncryption extends OperationNodeTransformer implements KyselyPlugin {
  readonly #secret: string | undefined;
  readonly #salt: string;
  #key: Buffer | undefined;

  constructor(secret: string | undefined, salt: string) {
    super();
    this.#secret = secret;
    this.#salt = salt;
  }

  transformQuery({ node }: PluginTransformQueryArgs): RootOperationNode {
    const target = node.kind === 'UpdateQueryNode' ? node.table : (node as InsertQueryNode).into;
    const name = (target as InsertQueryNode['into'])?.table.identifier.name;
    return name === 'jobs' || name === 'runs' ? this.transformNode(node) : node;
  }

  async transformResult({ result }: PluginTransformResultArgs): Promise<QueryResult<UnknownRow>> {
    for (const row of result.rows) {
      for (const column of ['settings', 'job_settings', 'anchors', 'known']) {
        const json = row[column];
        if (typeof json === 'string')
          row[column] = json.replace(FIELD, (_, name, text) => `"${name}":${this.#open(text)}`);
      }
    }
    return result;
  }

  protected override transformValue(node: ValueNode): ValueNode {
    return { ...node, value: this.#sealFields(node.value) };
  }

  protected override transformPrimitiveValueList(node: PrimitiveValueListNode): PrimitiveValueListNode {
    return { ...node, values: node.values.map((value) => this.#sealFields(value)) };
  }

  #sealFields(value: unknown): unknown {
    if (typeof value !== 'string' || !value.startsWith('{')) return value;
    return value.replace(FIELD, (_, name: string, text: string) => `"${name}":${this.#seal(name, text)}`);
  }

  #seal(name: string, text: string): string {
    if (text.startsWith(`"${ENCRYPTED_PREFIX}`)) return text;
    const key = this.#keyOf();
    if (key === undefined) {
      if (name === 'accessKey' || (name === 'proxy' && !text.includes('@'))) return text;
      throw new FerryError(
        'usage',
        "a shared ledger keeps a job's login only encrypted; set the same ledgerSecret in each machine's sys.properties",
      );
    }
    return `"${ENCRYPTED_PREFIX}${encrypt(key, text)}"`;
  }

  #open(text: string): string {
    const key = text.startsWith(`"${ENCRYPTED_PREFIX}`) ? this.#keyOf() : undefined;
    return (key && decrypt(key, text.slice(ENCRYPTED_PREFIX.length + 1, -1))) ?? text;
  }

  #keyOf(): Buffer | undefined {
    return this.#secret === undefined ? undefined : (this.#key ??= scryptSync(this.#secret, this.#salt, 32));
  }
}

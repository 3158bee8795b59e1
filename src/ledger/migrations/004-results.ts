import type { ColumnDefinitionBuilder, Kysely } from 'kysely';

interface Location {
  type: string;
  typed?: string;
  nameNodes?: { host: string; port: number }[];
  domain?: string;
  bucket?: string;
  httpListFilePath?: string;
  prefix: string;
}

/** The fields of format 3 that this migration reads. */
interface Settings {
  source: Location;
  destination: Location;
  destOverflowPrefix: string[];
  filters: object;
}

interface Tables {
  runs: {
    id: number;
    job_id: string;
    number: number;
    settings: string;
    state: string;
    failure: string | null;
    scan_finished: number;
    anchors: string | null;
    known: string | null;
    resolution: string | null;
    files_total: number;
    skips: string;
    tallies: string;
  };
  tasks: {
    run_id: number;
    kind: string;
    state: string;
    evidence_due: number;
    file_count: number;
    failed_directories: number;
  };
}

const required = (column: ColumnDefinitionBuilder): ColumnDefinitionBuilder => column.notNull();
const withDefault = (value: string | number) => (column: ColumnDefinitionBuilder) => column.notNull().defaultTo(value);

export async function results(untyped: Pick<Kysely<unknown>, 'schema'>): Promise<void> {
  const database = untyped as Kysely<Tables>;
  const { schema } = database;
  const statements = [
    schema.alterTable('runs').addColumn('known', 'text'),
    schema.alterTable('runs').addColumn('accepted', 'text', withDefault('[]')),
    schema.alterTable('runs').addColumn('not_kept', 'text', withDefault('{}')),
    schema.alterTable('runs').addColumn('resolution', 'text'),
    schema.alterTable('runs').addColumn('pass', 'text'),
    schema.alterTable('runs').addColumn('tallies', 'text', withDefault('{}')),
    schema.createIndex('runs_by_result').on('runs').columns(['job_id', 'state', 'resolution']),
    schema.alterTable('tasks').addColumn('deferrals', 'bigint', withDefault(0)),
    schema.alterTable('tasks').addColumn('superseded', 'text', withDefault('[]')),
    schema.alterTable('tasks').addColumn('replaced', 'text', withDefault('[]')),
    schema.alterTable('outcomes').addColumn('committed_ms', 'bigint'),
    schema.alterTable('directories').addColumn('is_dropped', 'integer', withDefault(0)),
    schema
      .createTable('findings')
      .addColumn('id', 'bigint', (column) => column.primaryKey())
      .addColumn('run_id', 'bigint', required)
      .addColumn('directory_id', 'bigint', required)
      .addColumn('batch', 'bytea', required),
    schema.createIndex('findings_by_run').on('findings').columns(['run_id', 'id']),
    schema.createIndex('findings_by_directory').on('findings').columns(['directory_id']),
    schema
      .createTable('catalogue_notes')
      .addColumn('sequence', 'bigint', (column) => column.primaryKey())
      .addColumn('job_id', 'text', required)
      .addColumn('scope', 'text', required)
      .addColumn('kind', 'text', required)
      .addColumn('place', 'integer')
      .addColumn('entries', 'bytea'),
    schema.createIndex('catalogue_notes_by_job').on('catalogue_notes').columns(['job_id', 'sequence']),
  ];
  for (const statement of statements) await statement.execute();
  await convertRuns(database);
}

/**
 * A failed run is superseded by a later one that scanned the same selection. A run that may still copy must probe its
 * stores again, since the store profiles of format 3 name no volumes.
 */
async function convertRuns(database: Kysely<Tables>): Promise<void> {
  const runs = await database.selectFrom('runs').selectAll().orderBy('number', 'desc').execute();
  const scanned = new Set<string>();
  for (const run of runs) {
    const settings = JSON.parse(run.settings) as Settings;
    const filters = { ...settings.filters, importSince: 0, minAge: 0 };
    const selection = JSON.stringify([run.job_id, settings.source.prefix, settings.destination.prefix, filters]);
    const update = database.updateTable('runs').where('id', '=', run.id);
    if (run.state === 'failed' && scanned.has(selection)) {
      await update.set({ resolution: 'superseded' }).execute();
    } else if (run.state !== 'succeed' && run.anchors !== null) {
      const known = withLocations(settings, JSON.parse(run.anchors));
      await update.set({ anchors: null, known: JSON.stringify(known) }).execute();
    }
    if (run.state !== 'succeed') await update.set({ tallies: await talliesOf(database, run) }).execute();
    if (run.state !== 'running' && run.scan_finished === 1 && run.failure === null) scanned.add(selection);
  }
  // Format 3 removed a failed task's lists when the next run began.
  await database.updateTable('tasks').set({ evidence_due: 1 }).where('state', '=', 'failed').execute();
}

/** A closing check counts again the files that are unchanged and have no task, so it must know how many there were. */
async function talliesOf(database: Kysely<Tables>, run: Tables['runs']): Promise<string> {
  const { unchanged = 0 } = JSON.parse(run.skips) as { unchanged?: number };
  if (unchanged === 0) return '{}';
  const groups = await database
    .selectFrom('tasks')
    .select(({ fn }) => [
      'kind',
      'state',
      fn.countAll<number>().as('tasks'),
      fn.sum<number>('file_count').as('files'),
      fn.sum<number>('failed_directories').as('failedDirectories'),
    ])
    .where('run_id', '=', run.id)
    .groupBy(['kind', 'state'])
    .execute();
  let withoutTask = run.files_total;
  for (const { kind, state, tasks, files, failedDirectories } of groups) {
    const vanishedDirectories = kind === 'unlisted' && state === 'succeed' ? tasks : 0;
    withoutTask -= files + failedDirectories + vanishedDirectories;
  }
  return JSON.stringify({ unchangedFiles: Math.min(unchanged, withoutTask) });
}

/** Turns the value of `runs.anchors` into that of `runs.known`, which also says where each store is. */
function withLocations(settings: Settings, anchors: { source: unknown; places: unknown[] }): unknown {
  const { source, destination, destOverflowPrefix } = settings;
  const prefixes = [destination.prefix, ...destOverflowPrefix].slice(0, anchors.places.length);
  return {
    source: { location: locationKey(source), anchor: anchors.source },
    places: prefixes.map((prefix, index) => ({
      location: locationKey({ ...destination, prefix }),
      anchor: anchors.places[index],
    })),
  };
}

/** A location's key as format 4 spells it. It is a copy on purpose: a migration must not change with the model. */
function locationKey({ type, typed, nameNodes, domain, bucket, httpListFilePath, prefix }: Location): string {
  const addresses = nameNodes?.map(({ host, port }) => `${host.includes(':') ? `[${host}]` : host}:${port}`);
  return JSON.stringify({ type: typed ?? type, nameNodes: addresses, domain, bucket, list: httpListFilePath, prefix });
}

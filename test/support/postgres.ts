import { crashPostgres, startPostgres } from '../../scripts/lab/postgres.ts';

/**
 * Starts one PostgreSQL server for all tests of a vitest project. Each site then has its ledger in its own database
 * there.
 */
export default async function postgres(project) {
  const [server, access] = await startPostgres({ settings: ['fsync=off', 'max_connections=200'] });
  project.provide('postgres', access);
  return () => crashPostgres(server).then(() => server.stop());
}

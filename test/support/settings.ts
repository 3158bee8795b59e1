import { parseJobFile } from '../../src/config/job-file.ts';

/**
 * Returns the settings of a plain local copy, with these keys changed. An array repeats its key once for each value.
 */
export function settingsOf(keys = {}) {
  const all = { jobName: 'job', srcType: 'local', srcPrefix: '/from/', destPrefix: '/to/', ...keys };
  const { settings, mistakes } = parseJobFile('job.cfg', properties(all), {
    directory: '/caller',
    environment: {},
    overrides: [],
  });
  if (settings === undefined) throw new Error(mistakes.map(({ message }) => message).join('\n'));
  return settings;
}

export function properties(keys) {
  return Object.entries(keys)
    .flatMap(([key, values]) => [values ?? []].flat().map((value) => `${key}=${value}\n`))
    .join('');
}

export const NO_POOLS = { paths: [], reserve: { bytes: 0, percent: 0 } };

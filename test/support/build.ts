import { execFileSync } from 'node:child_process';

/**
 * Builds ferry once for all tests, so that an edit during a test run cannot change the programs that the tests start.
 */
export default function build(project) {
  project.provide('build', execFileSync('bash', ['scripts/setup.sh'], { encoding: 'utf8' }).trim());
}

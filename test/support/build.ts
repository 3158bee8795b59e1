import { execFileSync } from 'node:child_process';

/** Builds once, so that an edit in the middle of a test run cannot change the programs under it. */
export default function build(project) {
  project.provide('build', execFileSync('bash', ['scripts/setup.sh'], { encoding: 'utf8' }).trim());
}

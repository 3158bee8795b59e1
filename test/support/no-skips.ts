/** In CI, a test that was skipped fails the run. */
export default class NoSkips {
  onTestRunEnd(modules) {
    const skipped = modules.flatMap((module) => [...module.children.allTests('skipped')]);
    if (!process.env.CI || skipped.length === 0) return;
    console.error(`Error: skipped tests:\n${skipped.map((test) => test.fullName).join('\n')}`);
    process.exitCode = 1;
  }
}

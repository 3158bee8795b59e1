import { defineConfig } from 'vitest/config';

// The timeouts only end a test that hangs. No test asserts that something is fast.
const timeouts = { testTimeout: 180_000, hookTimeout: 300_000 };
// Files that run in the same process load each module only once. So a test must undo what it mocks or stubs.
const sharedModules = { isolate: false };

export default defineConfig({
  test: {
    allowOnly: false,
    globalSetup: 'test/support/build.ts',
    reporters: ['default', './test/support/no-skips.ts'],
    maxWorkers: 4,
    projects: [
      { test: { name: 'fast', include: ['test/{unit,stores,console}/**/*.test.ts'], ...timeouts, ...sharedModules } },
      {
        test: {
          name: 'shared',
          include: ['test/console/**/*.test.ts', 'test/unit/ledger.test.ts', 'test/fleet/**/*.test.ts'],
          // These ask nothing of the ledger that the others do not.
          exclude: [
            'test/console/{access,api,bucket-faults,buckets,copy,named-files,selection,survey,terminal}.test.ts',
            'test/console/{bucket-features,home,links-and-holes,manifest,pack-losses,packs}.test.ts',
          ],
          globalSetup: 'test/support/postgres.ts',
          ...timeouts,
          ...sharedModules,
        },
      },
      { test: { name: 'servers', include: ['test/servers/**/*.test.ts'], ...timeouts } },
      // Only inside the guest that test/servers/nas.test.ts boots.
      { test: { name: 'nas', include: ['test/nas/**/*.test.ts'], ...timeouts, testTimeout: 600_000 } },
    ],
  },
});

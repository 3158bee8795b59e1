import { expect, test } from 'vitest';
import { FILE_SERVER_NAMES, PROVIDERS } from '../../src/model/store-types.ts';

// The type checker cannot follow these imports, because their paths come from the table of store types.

test.each([...FILE_SERVER_NAMES, 'webhdfs'])('the file server %s has a folder that opens it', async (name) => {
  expect((await import(`../../src/stores/fs/${name}/open-server.ts`)).openServer).toBeTypeOf('function');
});

test.each(Object.entries(PROVIDERS))('the provider %s has a dialect', async (_, { dialect }) => {
  expect((await import(`../../src/stores/object/${dialect}/open-dialect.ts`)).openDialect).toBeTypeOf('function');
});

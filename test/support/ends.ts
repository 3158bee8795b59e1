// Only test/servers/chaos.test.ts imports `serverForFile` from this path.

export { serverForFile } from './server-lifetime.ts';

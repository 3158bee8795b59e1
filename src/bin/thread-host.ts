import { runThreadHost } from '../process/thread-host.ts';

runThreadHost();

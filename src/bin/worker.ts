import { runDaemon } from '../daemons/daemon.ts';
import { Worker } from '../daemons/worker/worker.ts';

await runDaemon('worker', (daemon) => new Worker(daemon));

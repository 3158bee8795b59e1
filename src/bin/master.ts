import { runDaemon } from '../daemons/daemon.ts';
import { Master } from '../daemons/master/master.ts';

await runDaemon('master', (daemon) => new Master(daemon));

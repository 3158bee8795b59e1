import { runDaemon } from '../daemons/daemon.ts';
import { Tracker } from '../daemons/tracker/tracker.ts';

await runDaemon('tracker', (daemon) => new Tracker(daemon));

/** Fires at Ctrl-C, a hang-up or `kill`, which then no longer end the process. The same signal again does. */
export function interruption(): AbortSignal {
  const controller = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.once(signal, () => controller.abort());
  return controller.signal;
}

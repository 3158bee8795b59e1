/** Returns a signal that fires at Ctrl-C, a hang-up or `kill`. Each of them ends the process only when it is repeated. */
export function interruption(): AbortSignal {
  const controller = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.once(signal, () => controller.abort());
  return controller.signal;
}

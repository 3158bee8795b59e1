import { join } from 'node:path';
import type { Limits } from '../limits/windows.ts';
import type { Address } from '../model/location.ts';
import type { Pools } from '../model/pools.ts';
import { KIB } from '../model/units.ts';
import { isLoopback } from './addresses.ts';
import type { Values } from './key.ts';
import { SettingsFile } from './settings-file.ts';
import { SYSTEM_KEYS } from './system-keys.ts';

export type SystemSettings = Values<typeof SYSTEM_KEYS>;

/** In a fleet, the master's values of these keys apply on every machine. */
const FLEET_KEYS = [
  'jobNetFlowLimiter',
  'workerMaxThroughput(KB/s)',
  'workerTaskThreadNum',
  'workerRecordMd5',
  'maxRunningJobs',
  'maxConcurrentTasks',
  'storagePools',
  'poolReserve',
  'uid',
  'region',
] as const;
export type FleetPart = Pick<SystemSettings, (typeof FLEET_KEYS)[number]>;

export interface ParsedSystem {
  readonly settings: SystemSettings;
  readonly errors: readonly string[];
  readonly warnings: readonly string[];
}

export function systemFilePath(homeDirectory: string): string {
  return join(homeDirectory, 'conf', 'sys.properties');
}

/** A key whose value is refused, or whose name may have been mistyped, keeps its value from `lastGood`. */
export function parseSystemFile(fileName: string, content: string, lastGood?: SystemSettings): ParsedSystem {
  const file = new SettingsFile(SYSTEM_KEYS, fileName, content);
  const { values } = file;
  for (const name of ['region', 'slsAccessKey', 'slsSecretKey'] as const) {
    if (values.slsEndpoint !== undefined) file.required(name, 'slsEndpoint needs it');
  }
  if (values.httpListen !== undefined && values.httpToken === undefined && !isLoopback(values.httpListen.host))
    file.warn('httpListen', 'without httpToken, the dashboard listens on 127.0.0.1 only');
  const kept = Object.entries(lastGood ?? {}).filter(([name]) => file.mayBeMistyped(name as keyof SystemSettings));
  return { settings: { ...values, ...Object.fromEntries(kept) }, errors: file.errors, warnings: file.warnings };
}

/** Returns undefined if the dashboard is off. Without `httpToken`, it listens only on loopback. */
export function dashboardAddressOf({ httpListen, httpToken }: SystemSettings): Address | undefined {
  if (httpListen === undefined || httpToken !== undefined || isLoopback(httpListen.host)) return httpListen;
  return { ...httpListen, host: '127.0.0.1' };
}

export function fleetPartOf(settings: FleetPart): FleetPart {
  return Object.fromEntries(FLEET_KEYS.map((name) => [name, settings[name]])) as FleetPart;
}

export function limitsOf(settings: SystemSettings): Limits {
  return {
    windows: settings.jobNetFlowLimiter ?? [],
    workerBytesPerSecond: settings['workerMaxThroughput(KB/s)'] * KIB,
  };
}

export function poolsOf({ storagePools = [], poolReserve }: SystemSettings): Pools {
  return { paths: storagePools, reserve: poolReserve };
}

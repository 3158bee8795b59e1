// The cards that show the daemons and the pools.

import type { VNode } from 'preact';
import { formatBytes } from '../../model/units.ts';
import type { DaemonStatus, StatusJson } from '../../output/status/json-types.ts';
import { Badge, Bar, Card } from './parts.tsx';

export function Machines({ daemons, pools }: Pick<StatusJson, 'daemons' | 'pools'>): VNode {
  return (
    <div class="pair">
      <Card title="Workers and daemons">
        <table>
          <tbody>
            {daemons.map(({ role, host, pid, alive, standby }) => (
              <tr>
                <td>{role}</td>
                <td class="quiet">
                  {host}
                  {alive && `, pid ${pid}`}
                </td>
                <td class="right">
                  <DaemonBadge alive={alive} standby={standby} />
                </td>
              </tr>
            ))}
          </tbody>
        </table>
      </Card>
      <Card title="Pools">
        {pools.length === 0 && (
          <div class="empty">
            <p>
              Name them in <code>storagePools</code> to see their free space here.
            </p>
          </div>
        )}
        <table>
          <tbody>
            {pools.map(({ path, state, freeBytes, totalBytes }) => (
              <tr>
                <td class="path">{path}</td>
                <td>
                  {freeBytes !== null && totalBytes !== null && (
                    <>
                      <Bar fraction={1 - freeBytes / totalBytes} tone={state === 'ok' ? 'busy' : 'bad'} />
                      <small>
                        {formatBytes(freeBytes)} free of {formatBytes(totalBytes)}
                      </small>
                    </>
                  )}
                </td>
                <td class="right">
                  <Badge tone={state === 'ok' ? 'good' : 'bad'}>{state}</Badge>
                </td>
              </tr>
            ))}
          </tbody>
        </table>
      </Card>
    </div>
  );
}

function DaemonBadge({ alive, standby }: Pick<DaemonStatus, 'alive' | 'standby'>): VNode {
  if (standby) return <Badge tone="calm">standing by</Badge>;
  return alive ? <Badge tone="good">alive</Badge> : <Badge tone="bad">stopped</Badge>;
}

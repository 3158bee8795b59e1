import type { VNode } from 'preact';
import { formatBytes } from '../../model/units.ts';
import type { StatusJson } from '../../output/status/shapes.ts';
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
                  <Badge tone={standby ? 'calm' : alive ? 'good' : 'bad'}>
                    {standby ? 'standing by' : alive ? 'alive' : 'stopped'}
                  </Badge>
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
                      <Bar share={1 - freeBytes / totalBytes} tone={state === 'ok' ? 'busy' : 'bad'} />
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

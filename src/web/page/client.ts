// The page's calls to the API.

import { useCallback, useEffect, useState } from 'preact/hooks';
import type { Messages } from '../../output/commands/messages.ts';

const TOKEN_KEY = 'ferry-token';

export class ApiError extends Error {
  readonly status: number;

  constructor(status: number, errors: readonly string[]) {
    super(errors.join('; '));
    this.status = status;
  }
}

/** The token is kept until the browser tab is closed. */
export function saveToken(token: string): void {
  sessionStorage.setItem(TOKEN_KEY, token);
}

export function hasToken(): boolean {
  return sessionStorage.getItem(TOKEN_KEY) !== null;
}

function request(path: string, method = 'GET', body?: object): Promise<Response> {
  const headers: Record<string, string> = {};
  if (hasToken()) headers.authorization = `Bearer ${sessionStorage.getItem(TOKEN_KEY)}`;
  if (body !== undefined) headers['content-type'] = 'application/json';
  return fetch(`api/${path}`, { method, headers, body: body && JSON.stringify(body) });
}

async function get(path: string): Promise<Response> {
  const response = await request(path);
  if (!response.ok) throw new ApiError(response.status, ((await response.json()) as Messages).errors);
  return response;
}

/** Never rejects: a failed request is returned as one of the `errors`. */
export async function sendCommand(method: 'POST' | 'PATCH', path: string, body?: object): Promise<Messages> {
  const empty = { output: [], warnings: [], errors: [] };
  try {
    const response = await request(path, method, body);
    return { ...empty, ...((await response.json()) as Partial<Messages>) };
  } catch {
    return { ...empty, errors: ['the tracker did not answer, so the change may or may not have been made'] };
  }
}

/** The file is fetched first, because a plain link cannot send the token. */
export async function download(path: string): Promise<void> {
  const response = await get(path);
  const link = document.createElement('a');
  link.href = URL.createObjectURL(await response.blob());
  link.download = path.split('/').at(-1) ?? '';
  link.click();
  URL.revokeObjectURL(link.href);
}

export interface Query<Data> {
  /** The last successful response. It stays when a later request fails. */
  readonly data?: Data;
  readonly error?: Error;
  readonly refresh: () => void;
}

export interface QueryOptions {
  /** The request is repeated this long after each response. */
  readonly pollMs?: number;
  /** The request is repeated whenever this changes. */
  readonly version?: string;
}

/** Fetches the JSON of a GET route. */
export function useQuery<Data>(path: string, { pollMs, version }: QueryOptions = {}): Query<Data> {
  const [state, setState] = useState<Omit<Query<Data>, 'refresh'>>({});
  const [refreshCount, setRefreshCount] = useState(0);
  const refresh = useCallback(() => setRefreshCount((count) => count + 1), []);
  useEffect(() => {
    let isCurrent = true;
    let timer: number | undefined;
    const load = async (): Promise<void> => {
      try {
        const response = await get(path);
        const data = (await response.json()) as Data;
        if (isCurrent) setState({ data });
      } catch (error) {
        if (isCurrent) setState((previous) => ({ ...previous, error: error as Error }));
      }
      if (isCurrent && pollMs !== undefined) timer = window.setTimeout(refresh, pollMs);
    };
    void load();
    return () => {
      isCurrent = false;
      clearTimeout(timer);
    };
  }, [path, pollMs, version, refreshCount, refresh]);
  return { ...state, refresh };
}

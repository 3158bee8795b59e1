// The page's calls to the API. All addresses are relative, so the page also works below a proxy's path.

import { useCallback, useEffect, useRef, useState } from 'preact/hooks';
import type { Messages, Mistake } from '../../output/commands/messages.ts';

const TOKEN_KEY = 'ferry-token';
const NO_MESSAGES: Messages = { output: [], warnings: [], errors: [] };

export class ApiError extends Error {
  readonly status: number;

  constructor(status: number, errors: readonly string[]) {
    super(errors.join('; '));
    this.status = status;
  }
}

/** What a command answers. `status` is 0 if no answer came. */
export type Reply<Data = object> = Messages &
  Partial<Data> & { readonly status: number; readonly mistakes?: readonly Mistake[] };

/** Keeps the token until the browser tab is closed, and only if the server takes it. Returns whether it does. */
export async function signIn(token: string): Promise<boolean> {
  const { status } = await fetch('api/keys', { headers: { authorization: `Bearer ${token}` } });
  if (status !== 401) sessionStorage.setItem(TOKEN_KEY, token);
  return status !== 401;
}

/** It also forgets all that has been typed or shown. */
export function signOut(): void {
  sessionStorage.clear();
  location.reload();
}

export function hasToken(): boolean {
  return sessionStorage.getItem(TOKEN_KEY) !== null;
}

function request(path: string, signal?: AbortSignal, body?: object): Promise<Response> {
  const headers: Record<string, string> = {};
  if (hasToken()) headers.authorization = `Bearer ${sessionStorage.getItem(TOKEN_KEY)}`;
  if (body !== undefined) headers['content-type'] = 'application/json';
  return fetch(`api/${path}`, {
    method: body === undefined ? 'GET' : 'POST',
    headers,
    signal,
    body: body && JSON.stringify(body),
  });
}

async function get(path: string, signal?: AbortSignal): Promise<Response> {
  const response = await request(path, signal);
  if (!response.ok) throw new ApiError(response.status, ((await response.json()) as Messages).errors);
  return response;
}

export interface Command<Data> {
  /** The answer to the last request. It is undefined while one is under way. */
  readonly reply: Reply<Data> | undefined;
  readonly isBusy: boolean;
  /** Never rejects: a failed request is returned as one of the `errors`. */
  send(path: string, body?: object): Promise<Reply<Data>>;
  /** Gives up the request that is under way, and forgets the last answer. The server ends a request that changes nothing. */
  reset(): void;
}

/** With `endsWithView`, a request is given up when its component leaves the page. */
export function useCommand<Data = object>({ endsWithView = false } = {}): Command<Data> {
  const [state, setState] = useState<Pick<Command<Data>, 'reply' | 'isBusy'>>({ reply: undefined, isBusy: false });
  const current = useRef<AbortController>(undefined);
  useEffect(() => () => (endsWithView ? current.current?.abort() : undefined), [endsWithView]);
  const reset = useCallback(() => {
    current.current?.abort();
    setState({ reply: undefined, isBusy: false });
  }, []);
  const send = async (path: string, body: object = {}): Promise<Reply<Data>> => {
    const controller = new AbortController();
    current.current = controller;
    setState({ reply: undefined, isBusy: true });
    let reply: Reply<Data>;
    try {
      const response = await request(path, controller.signal, body);
      reply = { ...NO_MESSAGES, ...((await response.json()) as Partial<Data>), status: response.status };
    } catch {
      const errors = ['The tracker did not answer, so a change may or may not have been made.'];
      reply = { ...NO_MESSAGES, errors, status: 0 } as Messages as Reply<Data>;
    }
    if (!controller.signal.aborted) setState({ reply, isBusy: false });
    return reply;
  };
  return { ...state, send, reset };
}

/** The file is fetched first, because a plain link cannot send the token. */
export async function download(path: string): Promise<void> {
  save(await (await get(path)).blob(), path.split('/').at(-1) ?? '');
}

export function save(content: Blob, name: string): void {
  const link = document.createElement('a');
  link.href = URL.createObjectURL(content);
  link.download = name;
  link.click();
  URL.revokeObjectURL(link.href);
}

export interface Query<Data> {
  /** The last successful response for this path, and its time. It stays when a later request fails. */
  readonly data?: Data;
  readonly readAtMs?: number;
  readonly error?: Error;
  readonly refresh: () => void;
}

export interface QueryOptions {
  /** The request is repeated this long after each response. */
  readonly pollMs?: number;
  /** The request is repeated whenever this changes. */
  readonly version?: string;
  /** A request that takes longer counts as failed. */
  readonly timeoutMs?: number;
}

/** Fetches the JSON of a GET route. Without a path, it fetches nothing. */
export function useQuery<Data>(
  path: string | undefined,
  { pollMs, version, timeoutMs }: QueryOptions = {},
): Query<Data> {
  const [state, setState] = useState<Omit<Query<Data>, 'refresh'> & { path?: string }>({});
  const [refreshCount, setRefreshCount] = useState(0);
  const refresh = useCallback(() => setRefreshCount((count) => count + 1), []);
  useEffect(() => {
    const outdated = new AbortController();
    const signal = AbortSignal.any([
      outdated.signal,
      ...(timeoutMs === undefined ? [] : [AbortSignal.timeout(timeoutMs)]),
    ]);
    let timer: number | undefined;
    const load = async (from: string): Promise<void> => {
      try {
        const data = (await (await get(from, signal)).json()) as Data;
        if (!outdated.signal.aborted) setState({ path, data, readAtMs: Date.now() });
      } catch (error) {
        if (!outdated.signal.aborted)
          setState((previous) => ({ ...(previous.path === path && previous), path, error: error as Error }));
      }
      if (!outdated.signal.aborted && pollMs !== undefined) timer = window.setTimeout(refresh, pollMs);
    };
    if (path !== undefined) void load(path);
    return () => {
      outdated.abort();
      clearTimeout(timer);
    };
  }, [path, pollMs, version, timeoutMs, refreshCount, refresh]);
  return { ...(state.path === path && state), refresh };
}

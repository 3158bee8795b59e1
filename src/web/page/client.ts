// The page's calls to the API.

import { useCallback, useEffect, useState } from 'preact/hooks';
import type { Messages } from '../../output/commands/messages.ts';

const TOKEN = 'ferry-token';

export class Refusal extends Error {
  readonly status: number;

  constructor(status: number, errors: readonly string[]) {
    super(errors.join('; '));
    this.status = status;
  }
}

/** It lasts as long as the tab. */
export function keepToken(token: string): void {
  sessionStorage.setItem(TOKEN, token);
}

export function hasToken(): boolean {
  return sessionStorage.getItem(TOKEN) !== null;
}

function request(path: string, method = 'GET', body?: object): Promise<Response> {
  const headers = {
    ...(hasToken() && { authorization: `Bearer ${sessionStorage.getItem(TOKEN)}` }),
    ...(body && { 'content-type': 'application/json' }),
  };
  return fetch(`api/${path}`, { method, headers, body: body && JSON.stringify(body) });
}

async function answerTo(path: string): Promise<Response> {
  const response = await request(path);
  if (!response.ok) throw new Refusal(response.status, ((await response.json()) as Messages).errors);
  return response;
}

async function read<Answer>(path: string): Promise<Answer> {
  return (await answerTo(path)).json() as Promise<Answer>;
}

/** Never rejects. */
export async function change(method: 'POST' | 'PATCH', path: string, body?: object): Promise<Messages> {
  const nothing = { output: [], warnings: [], errors: [] };
  try {
    return { ...nothing, ...((await (await request(path, method, body)).json()) as Partial<Messages>) };
  } catch {
    return { ...nothing, errors: ['the tracker did not answer, so the change may or may not have been made'] };
  }
}

/** A plain link could not carry the token. */
export async function download(path: string): Promise<void> {
  const href = URL.createObjectURL(await (await answerTo(path)).blob());
  Object.assign(document.createElement('a'), { href, download: path.split('/').at(-1) }).click();
  URL.revokeObjectURL(href);
}

export interface Reading<Answer> {
  /** The last that came, which stays through an error. */
  readonly answer?: Answer;
  readonly error?: Error;
  readonly again: () => void;
}

/** Reads again after `everyMs`, if that is given, and whenever `version` changes. */
export function useReading<Answer>(path: string, everyMs?: number, version?: string): Reading<Answer> {
  const [state, setState] = useState<Omit<Reading<Answer>, 'again'>>({});
  const [turn, setTurn] = useState(0);
  const again = useCallback(() => setTurn((last) => last + 1), []);
  useEffect(() => {
    let isCurrent = true;
    let timer: number | undefined;
    void read<Answer>(path)
      .then(
        (answer) => isCurrent && setState({ answer }),
        (error: Error) => isCurrent && setState((last) => ({ ...last, error })),
      )
      .then(() => isCurrent && everyMs !== undefined && (timer = window.setTimeout(again, everyMs)));
    return () => {
      isCurrent = false;
      clearTimeout(timer);
    };
  }, [path, everyMs, version, turn, again]);
  return { ...state, again };
}

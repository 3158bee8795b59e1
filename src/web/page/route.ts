// The page's own addresses. They follow the `#`, so that they need nothing of the server or of a proxy.

import { useEffect, useState } from 'preact/hooks';

export interface Route {
  /** The parts of `#/jobs/NAME/TAB`. */
  readonly path: readonly string[];
  readonly query: URLSearchParams;
}

function currentRoute(): Route {
  const [path = '', query] = location.hash.slice(1).split('?');
  return { path: path.split('/').filter(Boolean), query: new URLSearchParams(query) };
}

export function useRoute(): Route {
  const [route, setRoute] = useState(currentRoute);
  useEffect(() => {
    const onChange = (): void => setRoute(currentRoute());
    addEventListener('hashchange', onChange);
    return () => removeEventListener('hashchange', onChange);
  }, []);
  return route;
}

export function jobAddress(name: string, tab?: string): string {
  return `#/jobs/${name}${tab === undefined ? '' : `/${tab}`}`;
}

/** Changes the query of the current address, and adds no step to the browser's history. An empty value is removed. */
export function setQuery(changes: Readonly<Record<string, string>>): void {
  const { path, query } = currentRoute();
  for (const [name, value] of Object.entries(changes)) {
    if (value === '') query.delete(name);
    else query.set(name, value);
  }
  history.replaceState(null, '', `#/${path.join('/')}${query.size === 0 ? '' : `?${query}`}`);
  dispatchEvent(new Event('hashchange'));
}

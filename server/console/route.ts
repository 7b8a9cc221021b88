// Routes live in the fragment, so the server needs to know none of them.
import { useEffect, useState } from 'preact/hooks';

export interface Route {
  screen: string;
  query: URLSearchParams;
}

export type Query = Record<string, string | undefined>;

export function useRoute(): Route {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => {
    const update = (): void => setHash(location.hash);
    addEventListener('hashchange', update);
    update();
    return () => removeEventListener('hashchange', update);
  }, []);
  const [, screen, query] = /^#\/([^?]*)(.*)$/.exec(hash) ?? [];
  return { screen: screen || 'inbox', query: new URLSearchParams(query) };
}

/** `?a=1`, without the empty values. */
export function searchOf(query: Query): string {
  const given = Object.entries(query).filter((entry): entry is [string, string] => Boolean(entry[1]));
  return given.length > 0 ? `?${new URLSearchParams(given)}` : '';
}

export function linkTo(screen: string, query: Query = {}): string {
  return `#/${screen}${searchOf(query)}`;
}

/** With a call's id, that call is opened. */
export function linkToRun(id: string, call?: string): string {
  return linkTo('run', { id, call });
}

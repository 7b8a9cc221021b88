// The token lasts as long as the tab. It is no cookie, so no other page can make the browser send it.
const KEY = `detent.token:${location.pathname}`;

export function currentToken(): string | undefined {
  return sessionStorage.getItem(KEY) ?? undefined;
}

export function keepToken(token: string): void {
  sessionStorage.setItem(KEY, token);
}

export function forgetToken(): void {
  sessionStorage.removeItem(KEY);
}

/** Keeps the token of `#token=…`, and takes it out of the address. Says whether there was one. */
export function takeTokenFromAddress(): boolean {
  if (!location.hash.startsWith('#token=')) return false;
  // A plus is part of the token, where a query string would read a space.
  const token = new URLSearchParams(location.hash.slice(1).replaceAll('+', '%2B')).get('token');
  if (token && /^[!-~]+$/.test(token)) keepToken(token);
  history.replaceState(null, '', location.pathname + location.search);
  return true;
}

// OAuth is the client library's work. This keeps its tokens out of what comes back, and tells its failures apart.
import {
  type FetchLike,
  OAuthClientFlowError,
  OAuthError,
  UnauthorizedError,
} from '@modelcontextprotocol/client';
import { fetchExactly } from './exact.ts';
import { type HttpServer, SHORTEST_SECRET } from './settings.ts';

const SECRET_FIELDS = [
  'refresh_token',
  'client_secret',
  'client_assertion',
  'assertion',
  'code',
  'code_verifier',
];
const REMEMBERED_SECRETS = 32;

/** The request was not sent, or was refused, for want of a token. */
export function isAuthFailure(error: unknown): error is Error {
  return [UnauthorizedError, OAuthError, OAuthClientFlowError].some((kind) => error instanceof kind);
}

/** With a provider, a `fetch` that blanks the credentials it has sent out of every response but a grant. */
export function fetchFor({ authProvider }: HttpServer): FetchLike {
  if (!authProvider) return fetchExactly;
  let secrets: string[] = [];
  const blank = (text: string): string =>
    secrets.reduce((result, secret) => result.replaceAll(secret, '[redacted]'), text);

  return async (url, init) => {
    secrets = [...new Set([...secretsIn(init), ...secrets])].slice(0, REMEMBERED_SECRETS);
    const response = await fetchExactly(url, init);
    // A grant may repeat the refresh token, and goes only to the provider.
    if (!response.body || (response.ok && init?.body instanceof URLSearchParams)) return response;
    const { status, statusText } = response;
    const headers = [...response.headers].map(([name, value]): [string, string] => [name, blank(value)]);
    const body = response.body.pipeThrough(new TextDecoderStream()).pipeThrough(byWholeLines(blank));
    return new Response(body.pipeThrough(new TextEncoderStream()), { status, statusText, headers });
  };
}

function secretsIn({ headers, body }: RequestInit = {}): string[] {
  const [scheme = '', credential = ''] = new Headers(headers).get('authorization')?.split(' ') ?? [];
  const password = /^basic$/i.test(scheme)
    ? Buffer.from(credential, 'base64')
        .toString()
        .replace(/^[^:]*:/, '')
    : '';
  const fields = body instanceof URLSearchParams ? SECRET_FIELDS.flatMap((name) => body.getAll(name)) : [];
  return [credential, password, ...fields].filter((secret) => secret.length >= SHORTEST_SECRET);
}

/** A token may be split between two chunks, but never between two lines. */
function byWholeLines(rewrite: (text: string) => string): TransformStream<string, string> {
  let pending = '';
  return new TransformStream({
    transform(text, output) {
      const end = Math.max(text.lastIndexOf('\n'), text.lastIndexOf('\r')) + 1;
      if (end > 0) output.enqueue(rewrite(pending + text.slice(0, end)));
      pending = end > 0 ? text.slice(end) : pending + text;
    },
    flush: (output) => output.enqueue(rewrite(pending)),
  });
}

import { lookup } from 'node:dns';
import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { isIP, type LookupFunction } from 'node:net';
import { pipeline, type Readable, type Transform } from 'node:stream';
import { createBrotliDecompress, createUnzip } from 'node:zlib';
import { ToolError } from '../../guardrails/errors.ts';
import { isPublicAddress } from './addresses.ts';

const MAX_BODY_BYTES = 2 * 1024 * 1024;
const MAX_REDIRECTS = 5;
const REDIRECTS = new Set([301, 302, 303, 307, 308]);
const HEADERS = {
  'user-agent': 'Detent',
  accept: 'text/markdown, text/html;q=0.9, text/*;q=0.8, */*;q=0.5',
  'accept-encoding': 'gzip, br',
};
const DECOMPRESSORS = new Map<string, () => Transform>([
  ['gzip', createUnzip],
  ['deflate', createUnzip],
  ['br', createBrotliDecompress],
]);

export interface Download {
  url: string;
  status: number;
  contentType: string;
  body: Buffer;
  truncated: boolean;
}

/** GETs a URL. Each hop must be public, unless `isAllowed` names it. */
export async function download(
  address: string,
  isAllowed: (url: URL) => boolean,
  signal: AbortSignal,
): Promise<Download> {
  let url = webUrl(address);
  for (let hops = 0; hops <= MAX_REDIRECTS; hops++) {
    const response = await get(url, isAllowed(url), signal);
    const { statusCode: status = 0, headers } = response;
    try {
      if (!REDIRECTS.has(status) || !headers.location) {
        return {
          url: url.href,
          status,
          contentType: headers['content-type'] ?? '',
          ...(await bodyOf(response)),
        };
      }
      // Node reads headers as Latin-1, and servers write this one in UTF-8.
      url = webUrl(Buffer.from(headers.location, 'latin1').toString(), url);
    } finally {
      response.destroy();
    }
  }
  throw new ToolError(`${address} redirects more than ${MAX_REDIRECTS} times.`);
}

function webUrl(address: string, base?: URL): URL {
  const url = URL.parse(address, base?.href);
  if (url?.protocol !== 'http:' && url?.protocol !== 'https:') {
    throw new ToolError(`"${address}" is not a web address. Give one that starts with http:// or https://.`);
  }
  if (url.username || url.password) throw new ToolError('A URL with a user name or a password is refused.');
  return url;
}

function get(url: URL, isAllowed: boolean, signal: AbortSignal): Promise<IncomingMessage> {
  // An address given as such is never looked up.
  const literal = url.hostname.replace(/^\[|\]$/g, '');
  if (!isAllowed && isIP(literal) && !isPublicAddress(literal)) throw privateAddress(url.host);
  // No shared agent: a pooled or proxied connection would skip the lookup.
  const options = { signal, headers: HEADERS, agent: false, lookup: isAllowed ? undefined : publicLookup };
  return new Promise((resolve, reject) => {
    (url.protocol === 'https:' ? https : http).get(url, options, resolve).on('error', reject);
  });
}

/** The socket connects to the very addresses checked here, so a name cannot change its answer in between. */
const publicLookup: LookupFunction = (hostname, options, callback) => {
  lookup(hostname, { ...options, all: true }, (error, found) => {
    if (error) return callback(error, []);
    const [first] = found;
    if (!first || !found.every(({ address }) => isPublicAddress(address))) {
      return callback(privateAddress(hostname), []);
    }
    return options.all ? callback(null, found) : callback(null, first.address, first.family);
  });
};

function privateAddress(host: string): ToolError {
  return new ToolError(
    `${host} is a private address. It is fetched only if the user names it in allowHosts.`,
  );
}

/** The limit counts bytes after decompression. */
async function bodyOf(response: IncomingMessage): Promise<{ body: Buffer; truncated: boolean }> {
  const decompressor = DECOMPRESSORS.get(response.headers['content-encoding']?.toLowerCase() ?? '');
  // A failure of either stream reaches the loop below.
  const stream: Readable = decompressor ? pipeline(response, decompressor(), () => {}) : response;
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of stream as AsyncIterable<Buffer>) {
    chunks.push(chunk);
    size += chunk.length;
    if (size > MAX_BODY_BYTES) break;
  }
  return { body: Buffer.concat(chunks, Math.min(size, MAX_BODY_BYTES)), truncated: size > MAX_BODY_BYTES };
}

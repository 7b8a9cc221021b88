import { gzipSync } from 'node:zlib';
import iconv from 'iconv-lite';
import { describe, expect, test } from 'vitest';
import { hostList, isPublicAddress } from '../../harness/workspace/addresses.ts';
import { refused, serve, workspace } from './workspace.ts';

function fetcher(...allowHosts: string[]) {
  const { call, tool } = workspace({}, { allowHosts, sandbox: false });
  const get = (url: string, signal = AbortSignal.any([])) =>
    call<{ text: string; truncated: boolean }>('fetch_url', { url }, { signal });
  return { get, summarize: (output: unknown) => tool('fetch_url').summarize!(output) };
}

describe('the address rules, with no connection', () => {
  test.each([
    '0.0.0.0',
    '127.8.8.8',
    '10.0.0.1',
    '172.31.0.1',
    '192.168.0.1',
    '169.254.0.1',
    '100.64.0.1',
    '198.18.0.1',
    '224.0.0.1',
    '255.255.255.255',
    '::',
    '::1',
    'fe80::1%eth0',
    'fd00::1',
    'fec0::1',
    '::ffff:10.0.0.1',
    '::a00:1',
    '64:ff9b::a00:1',
    '2002:a00:1::',
    'ff02::1',
    'nonsense',
  ])('%s is not public', (address) => expect(isPublicAddress(address)).toBe(false));

  test.each(['172.32.0.1', '93.184.216.34', '2606:4700::1', '::ffff:93.184.216.34', '64:ff9b::5db8:d822'])(
    '%s is public',
    (address) => expect(isPublicAddress(address)).toBe(true),
  );

  test('a host is allowed by its whole name, and by its port if one is given', () => {
    const isAllowed = hostList(['Wiki.Test', 'app.test:80', '::1']);
    const verdicts = (urls: string[]) => urls.map((url) => isAllowed(new URL(url)));
    expect(verdicts(['https://wiki.test:8443', 'http://app.test', 'http://[::1]:9'])).not.toContain(false);
    expect(verdicts(['https://app.test', 'http://a.wiki.test', 'http://wiki.test.a'])).not.toContain(true);
    expect(() => hostList(['https://wiki.test'])).toThrow(/no scheme/);
  });
});

test('a private address is refused before any request, however it is spelt', async () => {
  const server = await serve((_, response) => response.end('secret'));
  const { get } = fetcher();
  for (const host of ['127.0.0.1', 'localhost', '2130706433', '0x7f.1', '[::ffff:127.0.0.1]']) {
    await expect(get(`http://${host}:${server.port}`)).rejects.toMatchObject(refused(/private address/));
  }
  expect(server.requests).toEqual([]);
});

test('each redirect is checked', async () => {
  const inner = await serve((_, response) => response.end('inner'));
  const targets: Record<string, string> = {
    '/ip': inner.url,
    '/name': `http://localhost:${inner.port}`,
    '/scheme': 'data:,hello',
    '/loop': '/loop',
  };
  const outer = await serve(({ url }, response) =>
    response.writeHead(302, { location: targets[url!] }).end(),
  );
  const { get } = fetcher(outer.host);
  await expect(get(`${outer.url}/ip`)).rejects.toMatchObject(refused(/private address/));
  await expect(get(`${outer.url}/name`)).rejects.toMatchObject(refused(/private address/));
  await expect(get(`${outer.url}/scheme`)).rejects.toMatchObject(refused(/not a web address/));
  await expect(get(`${outer.url}/loop`)).rejects.toMatchObject(refused(/more than 5 times/));
  expect(inner.requests).toEqual([]);
  expect(await fetcher('127.0.0.1').get(`${outer.url}/ip`)).toMatchObject({ text: 'inner' });
});

test('HTML becomes readable text, in the encoding that it declares', async () => {
  const html = `<meta charset="gbk"><style>p{}</style><script>run()</script><h1>Refunds 退款</h1>
    <p>See <a href="/terms">terms</a> &amp; fees.<img src="/pixel"></p><table><tr><td>a<td>b<tr><td>c<td>d</table>`;
  const server = await serve((_, response) => {
    response.writeHead(200, { 'content-type': 'text/html', 'content-encoding': 'gzip' });
    response.end(gzipSync(iconv.encode(html, 'gbk')));
  });
  const { text } = await fetcher(server.host).get(server.url);
  expect(text).toBe(`Refunds 退款\n\nSee terms [${server.url}/terms] & fees.\n\na | b | \nc | d | `);
  expect(server.requests).toEqual(['/']);
});

test('a body without an end, or one that unpacks hugely, is cut', async () => {
  const server = await serve(({ url }, response) => {
    if (url === '/endless') response.write('x'.repeat(3e6));
    else response.writeHead(200, { 'content-encoding': 'gzip' }).end(gzipSync('x'.repeat(3e7)));
  });
  for (const path of ['/endless', '/packed']) {
    const { text, truncated } = await fetcher(server.host).get(server.url + path);
    expect([text.length, truncated]).toEqual([2 * 1024 * 1024, true]);
  }
});

test('an error status is a failed result, a binary is named, and a silent server can be given up', async () => {
  const cancel = new AbortController();
  const server = await serve(({ url }, response) => {
    if (url === '/silent') cancel.abort();
    else response.writeHead(404, { 'content-type': 'image/png' }).end(Buffer.alloc(9));
  });
  const { get, summarize } = fetcher(server.host);
  const result = await get(server.url);
  expect(result.text).toMatch(/Binary content \(image\/png\)/);
  expect(summarize(result)).toEqual({ summary: `HTTP 404 from ${server.url}/.`, failed: true });
  await expect(get(`${server.url}/silent`, cancel.signal)).rejects.toMatchObject(refused(/aborted/));
});

test.each([
  ['text/html; charset=iso-8859-1', '<p>“5 €”</p>', 'Windows-1252', '“5 €”'],
  ['text/html', '<script charset="utf-8"></script><meta charset="gbk"><p>中文</p>', 'GBK', '中文'],
  ['text/plain; charset=base64', 'plain', 'UTF-8', 'plain'],
  ['text/html', '<dl><dt>limit</dt><dd>ten</dd></dl>', 'UTF-8', 'limit\nten'],
  ['text/html', '<base href="//a.test/docs/"><a href="b">B</a>', 'UTF-8', 'B [http://a.test/docs/b]'],
])('a page is read as a browser reads it: %s %s', async (type, page, encoding, text) => {
  const server = await serve((_, response) =>
    response.writeHead(200, { 'content-type': type }).end(iconv.encode(page, encoding)),
  );
  expect((await fetcher(server.host).get(server.url)).text).toBe(text);
});

test('a redirect that is written in UTF-8 is followed', async () => {
  const location = Buffer.from('/中文').toString('latin1');
  const server = await serve(({ url }, response) =>
    response.writeHead(url === '/' ? 302 : 200, { location }).end(),
  );
  await fetcher(server.host).get(server.url);
  expect(server.requests).toEqual(['/', encodeURI('/中文')]);
});

// The console's files. They hold no data, so they need no token.
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Context, MiddlewareHandler } from 'hono';
import { basePath } from 'hono/route';
import { getMimeType } from 'hono/utils/mime';
import { securityHeaders } from './browsers.ts';

// No way up, and no hidden file.
const FILE = /^(assets\/)?\w[\w.-]*\.\w+$/;

const NOT_BUILT = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>Detent</title>
<h1>Detent is running</h1>
<p>Its console is not built. Run <code>npm run build</code> in Detent's folder, then reload this page.</p>
<p>The API works without it: see <a href="openapi.json">openapi.json</a>.</p>
</html>
`;

/** For `GET /*`, since no narrower pattern matches both `/prefix` and `/prefix/`. It passes on what is not its own. */
export function consoleFiles(folder: string | undefined): MiddlewareHandler {
  return async (c, next) => {
    const response = await responseFor(c, folder);
    if (!response) return next();
    return securityHeaders(c, async () => {
      c.res = response;
    });
  };
}

async function responseFor(c: Context, folder: string | undefined): Promise<Response | undefined> {
  const name = c.req.path.slice(basePath(c).length).replace(/^\//, '');
  if (name === '') return page(c, folder);
  const file = FILE.test(name) ? await read(folder, name) : undefined;
  if (!file) return undefined;
  return c.body(file, 200, {
    'content-type': getMimeType(name) ?? 'application/octet-stream',
    // The build names each asset after its content.
    'cache-control': name.startsWith('assets/') ? 'public, max-age=31536000, immutable' : 'no-cache',
  });
}

async function page(c: Context, folder: string | undefined): Promise<Response> {
  // The page's URLs are relative, so its own must end in a slash.
  const lastSegment = new URL(c.req.url).pathname.split('/').at(-1);
  if (lastSegment) return c.redirect(`./${lastSegment}/`);
  const html = await read(folder, 'index.html');
  return c.html(html?.toString() ?? NOT_BUILT, 200, { 'cache-control': 'no-cache' });
}

async function read(folder: string | undefined, name: string): Promise<Buffer<ArrayBuffer> | undefined> {
  return folder === undefined ? undefined : readFile(join(folder, name)).catch(() => undefined);
}

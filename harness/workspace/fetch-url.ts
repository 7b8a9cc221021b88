import { once } from 'node:events';
import { extname } from 'node:path';
import { Worker } from 'node:worker_threads';
import iconv from 'iconv-lite';
import { z } from 'zod';
import { messageOf, ToolError } from '../../guardrails/errors.ts';
import { defineTool, type Finding, type Tool } from '../tools/tool.ts';
import { hostList } from './addresses.ts';
import { type Download, download } from './download.ts';
import { decode, detectEncoding } from '../text/encoding.ts';
import { codeOf } from './paths.ts';

// Its extension is this file's: .ts in the sources, .js in the package.

const fetchResult = z.object({ url: z.string(), status: z.number(), truncated: z.boolean() });

export function fetchUrlTool(allowHosts: readonly string[]): Tool {
  const isAllowed = hostList(allowHosts);
  return defineTool({
    name: 'fetch_url',
    description: 'Fetch a public web page or text file with GET. HTML comes back as readable text.',
    input: z.strictObject({ url: z.string().min(1).max(8192).describe('Starts with http:// or https://') }),
    tier: 'mid',
    effects: ['network'],
    readOnly: true,
    timeoutMs: 60_000,
    preview: ({ url }) => `GET ${url}`,
    async execute({ url }, { signal }) {
      try {
        const page = await download(url, isAllowed, signal);
        const { body: _, ...facts } = page;
        return { ...facts, text: await textOf(page, signal) };
      } catch (error) {
        if (error instanceof ToolError) throw error;
        const reason = error instanceof AggregateError ? codeOf(error) : messageOf(error);
        throw new ToolError(`${url} could not be fetched: ${reason}.`, { cause: error });
      }
    },
    summarize(output): Finding {
      const { url, status, truncated } = fetchResult.parse(output);
      const cut = truncated ? ' Only the first 2 MiB were read.' : '';
      return { summary: `HTTP ${status} from ${url}.${cut}`, failed: status >= 300 };
    },
  });
}

async function textOf({ url, body, contentType }: Download, signal: AbortSignal): Promise<string> {
  const detected = detectEncoding(body);
  if (!detected) return `[Binary content (${contentType || 'no type given'}), not text.]`;
  const start = body.toString('latin1', 0, 1024);
  const isHtml = contentType ? /html/i.test(contentType) : /^\s*<(!doctype html|html)/i.test(start);
  const metaTags = (isHtml && start.match(/<meta\s[^>]*/gi)) || [];
  const declared = declaredEncoding([contentType, ...metaTags].join(' '));
  const text = decode(body, declared && !detected.bom ? { name: declared, bom: false } : detected);
  return isHtml ? readable(text, url, signal) : text;
}

/** By the web's table of labels, in which `iso-8859-1` means Windows-1252. */
function declaredEncoding(declarations: string): string | undefined {
  try {
    const { encoding } = new TextDecoder(/charset=["']?([\w-]+)/i.exec(declarations)?.[1] ?? '');
    return iconv.encodingExists(encoding) ? encoding : undefined;
  } catch {
    return undefined;
  }
}

async function readable(html: string, url: string, signal: AbortSignal): Promise<string> {
  const entry = new URL(`html-thread${extname(import.meta.filename)}`, import.meta.url);
  const thread = new Worker(entry, { workerData: { html, url }, execArgv: [], env: {} });
  try {
    const [text] = await once(thread, 'message', { signal });
    return text;
  } finally {
    await thread.terminate();
  }
}

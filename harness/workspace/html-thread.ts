// Turns one page into text. It has a thread to itself because deeply nested tags take quadratic time.
import { parentPort, workerData } from 'node:worker_threads';
import { convert } from 'html-to-text';

const FURNITURE = ['script', 'style', 'noscript', 'template', 'svg', 'img', 'nav', 'title'];
const HEADINGS = ['h1', 'h2', 'h3', 'h4', 'h5', 'h6'];

const { html, url }: { html: string; url: string } = workerData;
const base = URL.parse(/<base\s[^<>]*?href=["']?([^\s"'>]*)/i.exec(html)?.[1] ?? '', url)?.href ?? url;
const absolute = (href: string): string => URL.parse(href, base)?.href ?? href;

const text = convert(html, {
  wordwrap: false,
  limits: { maxDepth: 200 },
  selectors: [
    ...FURNITURE.map((selector) => ({ selector, format: 'skip' })),
    ...HEADINGS.map((selector) => ({ selector, options: { uppercase: false } })),
    { selector: 'a', options: { hideLinkHrefIfSameAsText: true, pathRewrite: absolute } },
    ...['tr', 'dt', 'dd'].map((selector) => ({
      selector,
      format: 'block',
      options: { leadingLineBreaks: 1, trailingLineBreaks: 1 },
    })),
    ...['td', 'th'].map((selector) => ({ selector, format: 'inlineSurround', options: { suffix: ' | ' } })),
  ],
});
parentPort?.postMessage(text);

import { styleText } from 'node:util';
import { wrapAnsi } from 'fast-wrap-ansi';

/** What a terminal would obey or hide: controls other than tab and newline, bidi marks, and invisible tags. */
const UNSAFE = /[^\P{Cc}\t\n]|[\p{Bidi_Control}\u2028\u2029\u200b\u2060\ufeff\u{e0000}-\u{e007f}]/gu;
/** Leaves a few columns beside a card's longest label. */
const NARROWEST = 26;
const WIDEST = 100;

/** Text from a model, a tool or a user, with whatever a terminal would act on spelled out as in JSON. */
export function safe(text: string): string {
  return text.replaceAll('\r\n', '\n').replace(UNSAFE, (found) => found.split('').map(escapeUnit).join(''));
}

function escapeUnit(unit: string): string {
  return `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
}

/** `safe`, on one line, and no longer than `most`. */
export function brief(text: string, most = 200): string {
  const line = safe(text.slice(0, most * 4))
    .replace(/\s+/g, ' ')
    .trim();
  const isWhole = line.length <= most && text.length <= most * 4;
  return isWhole ? line : `${line.slice(0, most - 1).toWellFormed()}…`;
}

export function width(): number {
  return Math.max(NARROWEST, Math.min(process.stdout.columns || WIDEST, WIDEST));
}

/** Breaks lines to fit beside a margin. A pipe gets them whole, for grep. */
export function wrap(text: string, margin: number, { isProse = true } = {}): string[] {
  if (!process.stdout.isTTY) return text.split('\n');
  const options = { hard: true, trim: isProse, wordWrap: isProse };
  return wrapAnsi(text.replaceAll('\t', '    '), width() - margin, options).split('\n');
}

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;
}

export type Paint = (text: string) => string;

/** Node leaves the colour out when there is no terminal, or NO_COLOR is set. */
function paint(format: Parameters<typeof styleText>[0]): Paint {
  return (text) => styleText(format, text, { stream: process.stdout });
}

export const bold = paint('bold');
export const dim = paint('dim');
export const red = paint('red');
export const green = paint('green');
export const yellow = paint('yellow');
export const cyan = paint('cyan');
export const magenta = paint('magenta');

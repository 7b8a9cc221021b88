import { clip } from '../../guardrails/wording.ts';
import { delimit, escapeImitations } from '../tools/delimiter.ts';
import type { ControlInput } from './controls.ts';

/** Shown on each side of a match. */
const CONTEXT_CHARS = 150;

/** The result of `read_evidence`, given the whole text of that evidence. It shows at most `maxChars` of it. */
export function readEvidence(
  whole: string | undefined,
  { id, query, offset = 0, limit = Infinity }: ControlInput<'read_evidence'>,
  maxChars: number,
): string {
  if (whole === undefined) return `There is no evidence ${clip(id, 40)}.`;
  const chars = Math.min(limit, maxChars);
  if (query) return `[${id}] ${search(whole, query, offset, chars)}`.toWellFormed();

  const part = whole.slice(offset, offset + chars).toWellFormed();
  const isCapped = limit > maxChars && offset + chars < whole.length;
  const cap = isCapped ? ` (one call gives at most ${maxChars})` : '';
  return `[${id}] ${part.length} of ${whole.length} characters, from offset ${offset}${cap}:\n${delimit(part)}`;
}

/** The text around each occurrence of `query`, in any case. */
function search(whole: string, query: string, offset: number, chars: number): string {
  const pattern = new RegExp(query.replaceAll(/[$()*+.?[\\\]^{|}]/g, String.raw`\$&`), 'giu');
  const excerpts: string[] = [];
  let room = chars;
  let more = '';
  pattern.lastIndex = offset;
  for (let match = pattern.exec(whole); match; match = pattern.exec(whole)) {
    const context = Math.min(CONTEXT_CHARS, Math.max(0, Math.floor((chars - query.length) / 2)));
    const from = Math.max(0, match.index - context);
    const text = whole.slice(from, Math.min(pattern.lastIndex + context, from + chars));
    const excerpt = `From offset ${from}: ${text}`;
    if (excerpts.length > 0 && excerpt.length > room) {
      more = `\nThere are more matches: search again with offset ${match.index}.`;
      break;
    }
    excerpts.push(excerpt);
    room -= excerpt.length;
    // Skip the matches that this excerpt shows whole.
    pattern.lastIndex = Math.max(pattern.lastIndex, from + text.length - query.length + 1);
  }
  const where = `${JSON.stringify(escapeImitations(clip(query, 100)))} in ${whole.length} characters`;
  if (excerpts.length > 0) return `Matches of ${where}:\n${delimit(excerpts.join('\n'))}${more}`;
  return `No match of ${where}${offset > 0 ? `, from offset ${offset}` : ''}. The search is for exact text, in any case.`;
}

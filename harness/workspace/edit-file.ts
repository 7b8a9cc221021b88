import { z } from 'zod';
import { ToolError } from '../../guardrails/errors.ts';
import { defineTool, type Reconciliation, type Tool } from '../tools/tool.ts';
import type { Editor, Original } from './editor.ts';
import { describeEncoding, encode } from '../text/encoding.ts';
import { WHOLE_FILE_BYTES } from './files.ts';
import { lineEndOf, occurrences, withFeeds, withLineEnd } from './line-ends.ts';

const editInput = z.strictObject({
  path: z.string().min(1).describe('Relative to the workspace'),
  old_string: z.string().min(1).describe('The exact text, with its indentation and without line numbers'),
  new_string: z.string().describe('What takes its place'),
  replace_all: z.boolean().optional().describe('Replace every occurrence'),
});
type Edit = z.output<typeof editInput>;

export function editFileTool(editor: Editor): Tool {
  return defineTool({
    name: 'edit_file',
    description: 'Replace exact text in a file. old_string must occur once, unless replace_all is set.',
    input: editInput,
    tier: 'mid',
    effects: ['write'],
    workspaceBound: true,
    preview: (edit, caller) => editor.preview(edit.path, (file) => edited(file, edit), caller),
    async execute(edit, context) {
      const { original } = await editor.write(edit.path, (file) => edited(file, edit), context);
      const count = find(original?.text ?? '', edit.old_string).length;
      return `Edited ${edit.path}: ${count} ${count === 1 ? 'replacement' : 'replacements'}.`;
    },
    async reconcile(edit): Promise<Reconciliation> {
      const file = await editor.open(edit.path).catch(() => undefined);
      return file?.original ? judge(file.original.text, edit) : { outcome: 'unknown' };
    },
  });
}

interface Span {
  start: number;
  end: number;
}

function edited(original: Original | undefined, edit: Edit): string {
  const { path, old_string, new_string } = edit;
  if (!original) throw new ToolError(`${path} does not exist. Use write_file to create it.`);
  if (old_string === new_string) throw new ToolError('old_string and new_string are the same.');
  const { text, bytes, encoding } = original;
  if (!encode(text, encoding).equals(bytes)) {
    const problem = `${path} holds bytes that are not valid ${describeEncoding(encoding)}`;
    throw new ToolError(`${problem}, and an edit would damage them. Use shell.`);
  }
  const spans = find(text, old_string);
  checkSpans(text, spans, edit);
  const usual = lineEndOf(text);
  let result = '';
  let copied = 0;
  for (const { start, end } of spans) {
    // In a file with mixed line ends, the replaced lines set the example.
    const replacement = withLineEnd(new_string, lineEndOf(text.slice(start, end)) ?? usual);
    result += text.slice(copied, start) + replacement;
    copied = end;
  }
  result += text.slice(copied);
  if (result !== text) return result;
  throw new ToolError(`The edit would change nothing: ${path} keeps its line ends. Convert them with shell.`);
}

function checkSpans(text: string, spans: Span[], { path, old_string, new_string, replace_all }: Edit): void {
  const [first] = spans;
  if (!first) {
    const squeezed = (part: string): string => part.replace(/\s+/g, '');
    const isNear = squeezed(text).includes(squeezed(old_string));
    const hint = isNear ? ' It differs only in spaces, tabs or line breaks.' : '';
    throw new ToolError(`old_string is not in ${path}.${hint} Read the file and copy the text exactly.`);
  }
  if (spans.length * new_string.length > WHOLE_FILE_BYTES) {
    throw new ToolError(`The edit would add over 8 MiB to ${path}. Use shell.`);
  }
  if (replace_all) return;
  // A second match can overlap the first, as "aa" does in "aaa".
  const restart = first.start + (text.startsWith('\r\n', first.start) ? 2 : 1);
  if (spans.length > 1 || find(text.slice(restart), old_string).length > 0) {
    const problem = `old_string occurs ${Math.max(spans.length, 2)} times in ${path}`;
    throw new ToolError(`${problem}. Add the lines around the one you mean, or set replace_all.`);
  }
}

/** Finds `part` whichever line ends the two use, and gives its spans in `text` as it is. */
function find(text: string, part: string): Span[] {
  const lineEnd = lineEndOf(text);
  const wanted = withFeeds(part, lineEnd);
  if (wanted === '') return [];
  const pairs = occurrences(text, '\r\n');
  let passed = 0;
  const restore = (at: number): number => {
    while ((pairs[passed] ?? Infinity) < at + passed) passed++;
    return at + passed;
  };
  const starts = occurrences(withFeeds(text, lineEnd), wanted);
  return starts.map((at) => ({ start: restore(at), end: restore(at + wanted.length) }));
}

/** Only a file that holds one of the two texts, and not the other, shows what happened. */
function judge(text: string, { path, old_string, new_string, replace_all }: Edit): Reconciliation {
  if (new_string === '') return { outcome: 'unknown' };
  const [olds, news] = [find(text, old_string).length, find(text, new_string).length];
  if (olds > 0 && news === 0) return { outcome: 'not_applied' };
  const isThere = replace_all ? news > 0 : news === 1;
  if (olds === 0 && isThere) return { outcome: 'applied', output: `${path} holds the new text.` };
  return { outcome: 'unknown' };
}

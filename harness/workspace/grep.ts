import { stat } from 'node:fs/promises';
import { z } from 'zod';
import { messageOf, ToolError } from '../../guardrails/errors.ts';
import { defineTool, type Tool } from '../tools/tool.ts';
import type { Boundary, Place } from './boundary.ts';
import { MAX_RESULT_CHARS } from './limits.ts';
import { globPattern, PatternThread } from './patterns.ts';
import { codeOf, refusal } from './paths.ts';
import { excerpt, MAX_LINE_CHARS, type TextFile, withFile } from './text-file.ts';
import { walk } from './walk.ts';

const DEFAULT_MATCHES = 100;
const SHOWN_LINE_CHARS = 300;

const grepInput = z.strictObject({
  pattern: z.string().min(1).max(10_000).describe('JavaScript regular expression, matched line by line'),
  path: z.string().optional().describe('File or folder to search, the whole workspace by default'),
  glob: z.string().max(1000).optional().describe('Only files that match, such as *.ts'),
  ignore_case: z.boolean().optional(),
  limit: z.int().min(1).optional().describe(`Most matches, ${DEFAULT_MATCHES} by default`),
});
type GrepInput = z.output<typeof grepInput>;

export function grepTool(boundary: Boundary): Tool {
  return defineTool({
    name: 'grep',
    description: 'Search the contents of text files. Gives path:line:text. Skips what .gitignore names.',
    input: grepInput,
    tier: 'low',
    readOnly: true,
    workspaceBound: true,
    async execute(input, { signal }) {
      const start = boundary.forReading(input.path ?? '.');
      const search = new Search(input, signal);
      try {
        if ((await stat(start.real)).isDirectory()) await search.folder(boundary, start, input.glob);
        else if ((await search.file(start)) === 'binary')
          return `[${start.name} is a binary file, not text.]`;
        return search.report();
      } catch (error) {
        throw refusal(start.name, error);
      } finally {
        await search.patterns.close();
      }
    },
  });
}

/** One call's matches, until they fill a page. */
class Search {
  readonly patterns: PatternThread;
  readonly #pattern: RegExp;
  readonly #limit: number;
  readonly #signal: AbortSignal;
  readonly #matches: string[] = [];
  readonly #incomplete = new Set<string>();
  #room = MAX_RESULT_CHARS;
  #hasMore = false;

  constructor({ pattern, ignore_case = false, limit = DEFAULT_MATCHES }: GrepInput, signal: AbortSignal) {
    this.#pattern = compile(pattern, ignore_case);
    this.#limit = limit;
    this.#signal = signal;
    this.patterns = new PatternThread(signal);
  }

  async folder(boundary: Boundary, { real }: Place, glob: string | undefined): Promise<void> {
    const wanted = glob && globPattern(glob.replace(/\/$/, '/**'), boundary.root, boundary.nameOf(real));
    for await (const entry of walk(boundary, real, this.#signal)) {
      if (entry.kind !== 'file' || (wanted && !(await this.patterns.matches(wanted, entry.name)))) continue;
      await this.file(entry).catch((error: unknown) => {
        if (this.#signal.aborted || codeOf(error) === '') throw error;
        this.#incomplete.add(entry.name);
      });
      if (this.#hasMore) return;
    }
  }

  file(place: Place): Promise<'text' | 'binary'> {
    return withFile(place, this.#signal, async (file) => {
      if (file.kind === 'text') await this.#collect(place.name, file);
      return file.kind;
    });
  }

  report(): string {
    const lines = this.#matches.length > 0 ? [...this.#matches] : ['[No matches.]'];
    if (this.#hasMore) lines.push('[There are more matches. Narrow the pattern, the path or the glob.]');
    if (this.#incomplete.size > 0) {
      const some = [...this.#incomplete].slice(0, 5).join(', ');
      lines.push(
        `[Unreadable, or with lines too long to search in full: ${some} (${this.#incomplete.size} in all).]`,
      );
    }
    return lines.join('\n');
  }

  async #collect(name: string, file: TextFile): Promise<void> {
    let number = 0;
    for await (const lines of file.batches) {
      const columns = await this.patterns.search(this.#pattern, lines);
      for (const [index, line] of lines.entries()) {
        number++;
        if (line.length >= MAX_LINE_CHARS) this.#incomplete.add(name);
        const column = columns[index] ?? -1;
        if (column === -1) continue;
        const from = line.length > SHOWN_LINE_CHARS ? Math.max(0, column - SHOWN_LINE_CHARS / 3) : 0;
        const match = `${name}:${number}:${excerpt(line, from, SHOWN_LINE_CHARS)}`;
        this.#room -= match.length + 1;
        this.#hasMore = this.#matches.length === this.#limit || this.#room < 0;
        if (this.#hasMore) return;
        this.#matches.push(match);
      }
    }
  }
}

function compile(pattern: string, ignoreCase: boolean): RegExp {
  // Models know `(?i)` from ripgrep and Python.
  const source = pattern.replace(/^\(\?i\)/, '');
  const flags = ignoreCase || source !== pattern ? 'i' : '';
  try {
    // Unicode mode is needed for \p{…}, but refuses harmless escapes such as \- and \".
    return new RegExp(source, /\\[pPu]\{|[\u{10000}-\u{10ffff}]/u.test(source) ? `${flags}u` : flags);
  } catch (error) {
    throw new ToolError(`${messageOf(error)}. Put a backslash before a character that is meant literally.`);
  }
}

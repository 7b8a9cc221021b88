import { z } from 'zod';
import { ToolError } from '../../guardrails/errors.ts';
import { defineTool, type Tool } from '../tools/tool.ts';
import type { Boundary } from './boundary.ts';
import { describeEncoding } from '../text/encoding.ts';
import { MAX_RESULT_CHARS } from './limits.ts';
import { codeOf, refusal } from './paths.ts';
import { excerpt, type TextFile, withFile } from './text-file.ts';
import type { VersionsOf } from './versions.ts';

const DEFAULT_LINES = 2000;
const SHOWN_LINE_CHARS = 5000;
const LINE_END_NAMES = { '\n': 'LF', '\r\n': 'CRLF', '\r': 'CR' };

export function readFileTool(boundary: Boundary, versionsOf: VersionsOf): Tool {
  return defineTool({
    name: 'read_file',
    description: 'Read a text file. Each line is shown after its number and a tab, which are not part of it.',
    input: z.strictObject({
      path: z.string().min(1).describe('Relative to the workspace'),
      offset: z.int().min(0).optional().describe('First line to read, from 1'),
      limit: z.int().min(1).optional().describe(`Most lines to read, ${DEFAULT_LINES} by default`),
    }),
    tier: 'low',
    readOnly: true,
    workspaceBound: true,
    async execute({ path, offset = 1, limit = DEFAULT_LINES }, context) {
      const place = boundary.forReading(path);
      try {
        return await withFile(place, context.signal, async (file) => {
          if (file.kind === 'binary') return `[${path} is a binary file of ${file.size} bytes, not text.]`;
          const page = await pageOf(file, path, Math.max(offset, 1), limit);
          if (file.whole) versionsOf(place, context).read(file.whole);
          return [...page, ...formatNote(file)].join('\n');
        });
      } catch (error) {
        // The session now knows that the file is gone, and may create it again.
        if (codeOf(error) === 'ENOENT') versionsOf(place, context).read(undefined);
        throw refusal(path, error);
      }
    },
  });
}

async function pageOf(file: TextFile, path: string, first: number, limit: number): Promise<string[]> {
  const page: string[] = [];
  let number = 0;
  let room = MAX_RESULT_CHARS;
  for await (const lines of file.batches) {
    for (const line of lines) {
      if (++number < first) continue;
      const cut = line.length > SHOWN_LINE_CHARS ? ` [line cut at ${SHOWN_LINE_CHARS} characters]` : '';
      const shown = `${number}\t${excerpt(line, 0, SHOWN_LINE_CHARS)}${cut}`;
      room -= shown.length + 1;
      if (page.length === limit || room < 0) return [...page, `[More follows: go on with offset ${number}.]`];
      page.push(shown);
    }
  }
  if (number === 0) return [`[${path} is empty.]`];
  if (number < first) throw new ToolError(`${path} ends at line ${number}, before offset ${first}.`);
  return page;
}

function formatNote({ encoding, lineEnd = '\n' }: TextFile): string[] {
  const name = describeEncoding(encoding);
  if (name === 'UTF-8' && lineEnd === '\n') return [];
  return [`[${name}, ${LINE_END_NAMES[lineEnd]} line ends. Writes keep both.]`];
}

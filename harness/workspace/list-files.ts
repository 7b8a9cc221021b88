import { stat } from 'node:fs/promises';
import { z } from 'zod';
import { ToolError } from '../../guardrails/errors.ts';
import { defineTool, type Tool } from '../tools/tool.ts';
import type { Boundary } from './boundary.ts';
import { MAX_RESULT_CHARS } from './limits.ts';
import { globPattern, PatternThread } from './patterns.ts';
import { refusal } from './paths.ts';
import { walk } from './walk.ts';

const DEFAULT_ENTRIES = 500;

export function listFilesTool(boundary: Boundary): Tool {
  return defineTool({
    name: 'list_files',
    description: 'List files and folders at every depth, nearest first. Skips what .gitignore names.',
    input: z.strictObject({
      path: z.string().optional().describe('Folder to list, the whole workspace by default'),
      pattern: z.string().max(1000).optional().describe('Glob, such as *.ts or src/**/*.test.js'),
      offset: z.int().min(0).optional().describe('Entries to skip'),
      limit: z.int().min(1).optional().describe(`Most entries, ${DEFAULT_ENTRIES} by default`),
    }),
    tier: 'low',
    readOnly: true,
    workspaceBound: true,
    async execute({ path = '.', pattern, offset = 0, limit = DEFAULT_ENTRIES }, { signal }) {
      const { real } = boundary.forReading(path);
      const patterns = new PatternThread(signal);
      try {
        if (!(await stat(real)).isDirectory()) throw new ToolError(`${path} is not a folder. Use read_file.`);
        const glob = pattern && globPattern(pattern, boundary.root, boundary.nameOf(real));
        const names: string[] = [];
        let skipped = 0;
        let room = MAX_RESULT_CHARS;
        for await (const { name, kind } of walk(boundary, real, signal)) {
          const shown = kind === 'folder' ? `${name}/` : name;
          if (glob && !(await patterns.matches(glob, pattern.endsWith('/') ? shown : name))) continue;
          if (skipped++ < offset) continue;
          room -= name.length + 2;
          if (names.length === limit || room < 0) {
            const next = offset + names.length;
            return [...names.sort(), `[More follows: narrow the search, or go on with offset ${next}.]`].join(
              '\n',
            );
          }
          names.push(shown);
        }
        return names.sort().join('\n') || '[No files found.]';
      } catch (error) {
        throw refusal(path, error);
      } finally {
        await patterns.close();
      }
    },
  });
}

import { z } from 'zod';
import { defineTool, type Reconciliation, type Tool } from '../tools/tool.ts';
import type { Editor, Revision } from './editor.ts';
import { lineEndOf, withLineEnd } from './line-ends.ts';

export function writeFileTool(editor: Editor): Tool {
  return defineTool({
    name: 'write_file',
    description: 'Create a text file, with its folders, or replace all of one. Read an existing file first.',
    input: z.strictObject({
      path: z.string().min(1).describe('Relative to the workspace'),
      content: z.string().describe('The whole text of the file'),
    }),
    tier: 'mid',
    effects: ['write'],
    workspaceBound: true,
    preview: ({ path, content }, caller) => editor.preview(path, replacingAll(content), caller),
    async execute({ path, content }, context) {
      const { original, bytes, unseen } = await editor.write(path, replacingAll(content), context);
      if (!original) return `Created ${path} (${bytes.length} bytes).`;
      const done = `Replaced ${path} (${bytes.length} bytes).`;
      if (!unseen) return done;
      return `${done} No earlier read of it is on record, so it was not checked for changes. The attached diff holds what was there.`;
    },
    async reconcile({ path, content }, context): Promise<Reconciliation> {
      const file = await editor.open(path).catch(() => undefined);
      if (!file) return { outcome: 'unknown' };
      if (!file.original) return { outcome: 'not_applied' };
      // Other text may be the old one, or a change made after this write.
      if (file.original.text !== replacingAll(content)(file.original)) return { outcome: 'unknown' };
      editor.adopt(file.place, file.original.bytes, context);
      return { outcome: 'applied', output: `${path} holds the new content.` };
    },
  });
}

function replacingAll(content: string): Revision {
  return (original) => {
    if (!original) return content;
    const text = original.encoding.bom ? content.replace(/^\uFEFF/, '') : content;
    return withLineEnd(text, lineEndOf(original.text));
  };
}

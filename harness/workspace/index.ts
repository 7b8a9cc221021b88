import { resolve } from 'node:path';
import { z } from 'zod';
import { DetentError } from '../../guardrails/errors.ts';
import type { Plugin } from '../plugins/plugin.ts';
import type { Knowledge, Tool } from '../tools/tool.ts';
import { Boundary } from './boundary.ts';
import { editFileTool } from './edit-file.ts';
import { Editor } from './editor.ts';
import { fetchUrlTool } from './fetch-url.ts';
import { grepTool } from './grep.ts';
import type { FolderIndex } from './knowledge.ts';
import { listFilesTool } from './list-files.ts';
import { readFileTool } from './read-file.ts';
import { Sandbox } from './sandbox.ts';
import { sandboxedShells, unconfinedShell } from './shell.ts';
import { type SkillOptions, skillsPlugin } from './skills.ts';
import { trackVersions } from './versions.ts';
import { writeFileTool } from './write-file.ts';

export type { SkillOptions };

export interface KnowledgeOptions {
  /** More files and folders to keep out of reach: absolute, or relative to the folder. */
  hidden?: readonly string[];
}

export interface WorkspaceOptions extends KnowledgeOptions {
  /** `false` runs commands without bubblewrap. There is then only `shell`, and it is `high`. */
  sandbox?: boolean;
  /** Folders outside the workspace that sandboxed commands may read, such as a toolchain's. */
  readable?: readonly string[];
  /** Variables for commands, which inherit almost none. The model can read them. */
  env?: Record<string, string>;
  /** Private hosts that `fetch_url` may reach, as `host` or `host:port`. */
  allowHosts?: readonly string[];
}

const names = z.array(z.string().min(1)).default([]);
const knowledgeOptions = z.strictObject({ hidden: names });
const skillOptions = knowledgeOptions.extend({
  name: z.string().min(1).optional(),
  onError: z.custom<SkillOptions['onError']>((value) => typeof value === 'function').optional(),
});
const workspaceOptions = knowledgeOptions.extend({
  sandbox: z.boolean().default(true),
  readable: names,
  env: z.record(z.string(), z.string()).default({}),
  allowHosts: names,
});

/**
 * Tools that read, search and change the files of one folder, run commands in it, and fetch web pages.
 *
 * @example
 * const coder = defineAgent({ name: 'coder', model, tools: workspaceTools('.', { hidden: ['secrets'] }) });
 */
export function workspaceTools(dir: string, options: WorkspaceOptions = {}): Tool[] {
  const { hidden, sandbox, readable, env, allowHosts } = checked('workspaceTools', workspaceOptions, options);
  const boundary = new Boundary(dir, hidden);
  const versionsOf = trackVersions();
  const editor = new Editor(boundary, versionsOf);
  const toolchains = readable.map((path) => resolve(boundary.root, path));
  const bubblewrap = sandbox ? Sandbox.probe(boundary, toolchains) : undefined;
  const shell = { boundary, env };
  return [
    readFileTool(boundary, versionsOf),
    listFilesTool(boundary),
    grepTool(boundary),
    writeFileTool(editor),
    editFileTool(editor),
    ...(bubblewrap ? sandboxedShells(shell, bubblewrap) : [unconfinedShell(shell)]),
    fetchUrlTool(allowHosts),
  ];
}

/**
 * Searches the text files of a folder. The index is built at the first search, and follows the files.
 *
 * @example
 * const support = defineAgent({ name: 'support', model, knowledge: folderKnowledge('./handbook') });
 */
export function folderKnowledge(dir: string, options: KnowledgeOptions = {}): Knowledge {
  const boundary = new Boundary(dir, checked('folderKnowledge', knowledgeOptions, options).hidden);
  let index: Promise<FolderIndex> | undefined;
  return async (query, { signal }) => {
    index ??= import('./knowledge.ts').then(({ FolderIndex }) => new FolderIndex(boundary));
    return (await index).search(query, signal);
  };
}

/**
 * The `SKILL.md` folders in `dir`, as a plugin. The prompt lists each by name and description, and the model
 * reads the rest on demand.
 *
 * @example
 * const support = defineAgent({ name: 'support', model, plugins: [skills('./skills')] });
 */
export function skills(dir: string | readonly string[], options: SkillOptions = {}): Plugin {
  return skillsPlugin([dir].flat(), checked('skills', skillOptions, options));
}

/** A misspelt `hidden` would leave a secret in reach, so unknown options are refused. */
function checked<Options>(owner: string, schema: z.ZodType<Options>, options: unknown): Options {
  const result = schema.safeParse(options);
  if (result.success) return result.data;
  throw new DetentError(
    'invalid_input',
    `The options of ${owner} are wrong:\n${z.prettifyError(result.error)}`,
  );
}

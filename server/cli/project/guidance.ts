// What a folder has written down for agents: its AGENTS.md and its skills. A fault in either is only a warning.
import { existsSync, realpathSync, statSync } from 'node:fs';
import { join, sep } from 'node:path';
import type { Plugin } from 'detent';
import { reasonOf } from '../misuse.ts';
import { terminalLogger } from '../terminal/output.ts';
import { readSettings } from './settings-text.ts';

const MAX_CHARS = 32_000;
const SKILL_FOLDERS = ['.agents/skills', '.claude/skills'];

/** A section for the system prompt, if there is something to say. */
export function agentsFileOf(workspace: string): string | undefined {
  const file = join(workspace, 'AGENTS.md');
  try {
    const stats = statSync(file, { throwIfNoEntry: false });
    if (!stats) return undefined;
    // A cloned repository could link it to .env, and so send the keys to the model.
    const real = realpathSync(file);
    if (!stats.isFile() || !real.startsWith(join(workspace, sep)) || !/\.md$/i.test(real)) {
      throw new Error('It must be a Markdown file in this folder, or a link to one.');
    }
    const text = readSettings(real).trim();
    if (text.length <= MAX_CHARS) return text ? `The folder's AGENTS.md says:\n\n${text}` : undefined;
    terminalLogger.warn({}, `${file} is long, so the prompt has only its first ${MAX_CHARS} characters.`);
    return `The folder's AGENTS.md begins as follows. Read the file for the rest.\n\n${text.slice(0, MAX_CHARS).toWellFormed()}`;
  } catch (error) {
    terminalLogger.warn({}, `${file} is left out of the prompt. ${reasonOf(error)}`);
    return undefined;
  }
}

export async function skillsOf(workspace: string, hidden: string[]): Promise<Plugin[]> {
  const { skills } = await import('detent/tools');
  const warn = (error: unknown): void => terminalLogger.warn({}, reasonOf(error));
  try {
    const dirs = SKILL_FOLDERS.map((dir) => join(workspace, dir)).filter((dir) => existsSync(dir));
    // The name has a space, so that it is unlikely to be an MCP server's too.
    return dirs.length === 0 ? [] : [skills(dirs, { name: 'folder skills', hidden, onError: warn })];
  } catch (error) {
    warn(error);
    return [];
  }
}

import { z } from 'zod';
import { type DetentError, ToolError } from '../../guardrails/errors.ts';
import { definePlugin, type Plugin } from '../plugins/plugin.ts';
import { decode, detectEncoding } from '../text/encoding.ts';
import { defineTool, type Tool } from '../tools/tool.ts';
import { readWhole } from './files.ts';
import { refusal } from './paths.ts';
import { findSkills, type Skill } from './skill-folders.ts';

export interface SkillOptions {
  /** The plugin's name, for a runtime that has several. `skills` by default. */
  name?: string;
  /** More files and folders to keep out of reach: absolute, or relative to each skill's folder. */
  hidden?: readonly string[];
  /** Takes the error of each broken skill, which is then left out. Without it, the first one is thrown. */
  onError?: (error: DetentError) => void;
}

export function skillsPlugin(dirs: readonly string[], { name = 'skills', ...options }: SkillOptions): Plugin {
  // Read now, so that a mistake stops the program at its start, and again at each reload.
  let unused: Map<string, Skill> | undefined = findSkills(dirs, options);
  return definePlugin({
    name,
    provides: [],
    setup({ addTool, addInstructions }) {
      const found = unused ?? findSkills(dirs, options);
      unused = undefined;
      if (found.size === 0) return;
      addTool(readSkillTool(found));
      addInstructions(catalogOf(found));
    },
  });
}

function catalogOf(skills: Map<string, Skill>): string {
  return [
    'Skills are instructions for particular tasks, given to you by the people whom you work for. When one fits the task, call read_skill before you begin, and follow it.',
    ...[...skills.values()].map(({ name, description }) => `- ${name}: ${description}`),
  ].join('\n');
}

function readSkillTool(skills: Map<string, Skill>): Tool {
  return defineTool({
    name: 'read_skill',
    description: "Read a skill's instructions, or a file that they refer to.",
    input: z.strictObject({
      name: z.string(),
      path: z.string().min(1).optional().describe("A file, relative to the skill's folder"),
    }),
    tier: 'low',
    readOnly: true,
    pinned: true,
    async execute({ name, path }) {
      const skill = skills.get(name);
      if (!skill)
        throw new ToolError(`There is no such skill. Choose from: ${[...skills.keys()].join(', ')}.`);
      if (path !== undefined) return readText(skill, path);
      return `${skill.body}\n\n[The skill's folder is ${skill.boundary.root}.]`;
    },
  });
}

async function readText({ name, boundary }: Skill, path: string): Promise<string> {
  const contents = await readWhole(boundary.forReading(path)).catch((error: unknown) => {
    throw refusal(path, error);
  });
  if (!contents) throw new ToolError(`The skill ${name} has no file ${path}.`);
  const encoding = detectEncoding(contents.bytes);
  return encoding ? decode(contents.bytes, encoding) : `[${path} is a binary file, not text.]`;
}

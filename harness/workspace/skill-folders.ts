// Reads skills in the Agent Skills format: a folder with a SKILL.md, which is YAML front matter and then Markdown.
import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { parse, YAMLParseError } from 'yaml';
import { z } from 'zod';
import { DetentError, messageOf } from '../../guardrails/errors.ts';
import { describeFaults } from '../../guardrails/wording.ts';
import { decode, detectEncoding } from '../text/encoding.ts';
import { Boundary } from './boundary.ts';
import { realFolder } from './paths.ts';
import type { SkillOptions } from './skills.ts';

export interface Skill {
  name: string;
  description: string;
  body: string;
  boundary: Boundary;
}

const MAX_BYTES = 1024 * 1024;
/** The first group keeps the opening line, so that the YAML library counts lines as the file does. */
const FRONT_MATTER = /^(\s*---[ \t]*\n(?:.*?\n)??)---[ \t]*(?:\n|$)(.*)/s;

const oneLine = (most: number): z.ZodType<string> =>
  z
    .string('Expected text')
    .transform((text) => text.replaceAll(/\s+/g, ' ').trim())
    .pipe(z.string().min(1, 'Must not be empty').max(most));

const frontMatter = z.object(
  {
    name: oneLine(64),
    description: oneLine(4000),
    'disable-model-invocation': z.stringbool().optional(),
  },
  'Its front matter must have a name and a description',
);

/** The skills that a model may use, by name. Where two of `dirs` have a name, the first one's counts. */
export function findSkills(dirs: readonly string[], { hidden, onError }: SkillOptions): Map<string, Skill> {
  const skills = new Map<string, Skill>();
  const taken = new Set<string>();
  for (const dir of dirs) {
    const files = new Map<string, string>();
    for (const { folder, file } of skillFilesIn(dir)) {
      const path = join(folder, file);
      try {
        const { isListed, ...skill } = readSkill(new Boundary(folder, hidden), file);
        const twin = files.get(skill.name);
        if (twin) throw new Error(`${twin} is also named "${skill.name}". Rename one.`);
        files.set(skill.name, path);
        if (isListed && !taken.has(skill.name)) skills.set(skill.name, skill);
        taken.add(skill.name);
      } catch (cause) {
        const error = new DetentError('invalid_input', `${path} is not a valid skill. ${messageOf(cause)}`, {
          cause,
        });
        if (!onError) throw error;
        onError(error);
      }
    }
  }
  return skills;
}

/** The folder's own SKILL.md, or else those of the folders in it. */
function skillFilesIn(dir: string): { folder: string; file: string }[] {
  const filesOf = (folder: string): { folder: string; file: string }[] =>
    readdirSync(folder).flatMap((file) => (file.toUpperCase() === 'SKILL.MD' ? { folder, file } : []));
  const entries = readdirSync(realFolder(dir)).toSorted();
  const own = filesOf(dir);
  if (own.length > 0) return own;
  return entries
    .map((entry) => join(dir, entry))
    .filter((path) => existsSync(path) && statSync(path).isDirectory())
    .flatMap(filesOf);
}

function readSkill(boundary: Boundary, file: string): Skill & { isListed: boolean } {
  const { real } = boundary.forReading(file);
  const stats = statSync(real);
  if (!stats.isFile() || stats.size > MAX_BYTES) throw new Error('It must be a file of up to 1 MiB.');
  const bytes = readFileSync(real);
  const encoding = detectEncoding(bytes);
  if (!encoding) throw new Error('It is not text.');

  const [, yaml, body = ''] = FRONT_MATTER.exec(decode(bytes, encoding).replaceAll(/\r\n?/g, '\n')) ?? [];
  if (!yaml)
    throw new Error('It must begin with a name and a description in YAML, between two lines of ---.');
  const fields = frontMatter.safeParse(parseYaml(yaml));
  if (!fields.success) throw new Error(`${describeFaults(fields.error.issues)}.`);
  const { name, description, 'disable-model-invocation': isDisabled } = fields.data;
  return { name, description, body: body.trim(), boundary, isListed: !isDisabled };
}

function parseYaml(yaml: string): unknown {
  try {
    // In this schema every value is text, so a skill may be named 404.
    return parse(yaml, { schema: 'failsafe', logLevel: 'error' });
  } catch (cause) {
    if (!(cause instanceof YAMLParseError) || cause.code !== 'BLOCK_AS_IMPLICIT_KEY') throw cause;
    throw new Error(`Put quotes around a value that holds ": ". ${cause.message}`, { cause });
  }
}

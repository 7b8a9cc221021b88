import { nearestNames } from '../../guardrails/normalize/names.ts';
import { abridge, clip } from '../../guardrails/wording.ts';
import type { Registry } from '../registry/registry.ts';
import { escapeImitations } from '../tools/delimiter.ts';

const MAX_FOUND = 8;
const MAX_NAMES = 200;

/** The result of `find_tools`, and the names of the tools that it found, the best last. */
export async function findTools(
  registry: Registry,
  query: string,
  limit: number,
): Promise<{ text: string; found: string[] }> {
  const most = Math.min(limit, MAX_FOUND);
  const all = registry.list().flatMap(({ registered }) => registered ?? []);
  // A miss lists names, so a name has to find its tool, however its words would rank.
  const words = new Set([query.trim(), ...query.split(/[\s,]+/)]);
  const named = all.filter(({ name, alias }) => words.has(alias) || words.has(name));
  const matched = (await registry.match(query, most)).flatMap(({ name }) => registry.get(name) ?? []);
  const tools = [...new Set([...named, ...matched])].slice(0, most);
  if (tools.length === 0) return { text: explainMiss(query, all), found: [] };

  const lines = tools.map(
    ({ alias, tool }) => `- ${alias}: ${escapeImitations(clip(tool.description, 200))}`,
  );
  return { text: `You can now call:\n${lines.join('\n')}`, found: tools.map(({ name }) => name).reverse() };
}

function explainMiss(query: string, tools: readonly { alias: string }[]): string {
  if (tools.length === 0) return 'No tool matches: there are none.';
  const aliases = tools.map(({ alias }) => alias);
  const names = [...new Set([...nearestNames(query, aliases), ...aliases])];
  return `No tool matches. Search for one of these by name: ${abridge(names, MAX_NAMES, String).join(', ')}.`;
}

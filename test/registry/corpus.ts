import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Registry } from '../../harness/registry/registry.ts';

/** The tool-retrieval corpus: its tools, ready to register, and its labelled queries. */
export function readRetrieval(folder) {
  const rows = (file) =>
    readFileSync(join(folder, file), 'utf8')
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
  const tools = rows('tools.jsonl').map(({ inputSchema, ...tool }) => ({
    ...tool,
    input: inputSchema,
    execute() {},
  }));
  return { tools, queries: rows('queries.jsonl') };
}

/** The mean share of each query's labelled tools that are among its best 16 matches. */
export async function recallAt16({ tools, queries }) {
  const registry = new Registry({ maxTools: tools.length });
  for (const tool of tools) registry.add(tool);
  let sum = 0;
  for (const { query, tools: wanted } of queries) {
    const found = (await registry.match(query, 16)).map(({ name }) => name);
    sum += wanted.filter((name) => found.includes(name)).length / wanted.length;
  }
  return sum / queries.length;
}

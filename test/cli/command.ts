import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { type EndpointRequest, type Reply, startEndpoint } from '../support/endpoint.ts';
import { scratch } from '../support/scratch.ts';

export const root = resolve(import.meta.dirname, '../..');
export const nodeArgs = ['--conditions=detent-source', join(root, 'server/cli/bin.ts')];

/** A folder to work in, and the only variables that the command gets beside PATH. */
export interface Place {
  cwd: string;
  env?: Record<string, string>;
}

/** Starts the real command. It is killed with the test, if it is still there. */
export function launch({ cwd, env }: Place, args: string[], input = '') {
  const child = spawn(process.execPath, [...nodeArgs, ...args], {
    cwd,
    env: { PATH: process.env.PATH, ...env },
  });
  const output = { stdout: '', stderr: '' };
  child.stdout.setEncoding('utf8').on('data', (text) => (output.stdout += text));
  child.stderr.setEncoding('utf8').on('data', (text) => (output.stderr += text));
  child.stdin.on('error', () => {}).end(input);
  const ended = once(child, 'close').then(([status]) => ({ status, ...output }));
  const kill = (signal: NodeJS.Signals) => {
    child.kill(signal);
    return ended;
  };
  onTestFinished(async () => {
    await kill('SIGKILL');
  });

  async function printed(text: string) {
    const isThere = () => (output.stdout + output.stderr).includes(text);
    await expect.poll(() => isThere() || child.exitCode !== null, { timeout: 50_000 }).toBe(true);
    expect(output.stdout + output.stderr).toContain(text);
  }
  return { output, ended, kill, printed };
}

export function detent(place: Place, ...args: string[]) {
  return launch(place, args).ended;
}

export async function detentJson(place: Place, ...args: string[]) {
  const { status, stdout } = await detent(place, ...args, '--json');
  return { status, json: JSON.parse(stdout) };
}

export async function startServer(place: Place, ...args: string[]) {
  const server = launch(place, ['serve', '--port', '0', '--json', ...args]);
  await server.printed('"url"');
  const { url, tokenFile } = JSON.parse(server.output.stdout);
  const token = place.env?.DETENT_TOKEN ?? (tokenFile && readFileSync(tokenFile, 'utf8').trim());

  async function api(path: string, body?: object) {
    const response = await fetch(`${url}/v1${path}`, {
      headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json' },
      ...(body && { method: 'POST', body: JSON.stringify(body) }),
    });
    const text = await response.text();
    if (!response.ok) throw new Error(`${path} gave ${response.status}: ${text}`);
    return text && JSON.parse(text);
  }
  return { ...server, url, token, api };
}

/** An empty folder whose model is a strict endpoint with these replies. */
export async function withModel(replies: Reply[] | ((request: EndpointRequest) => Reply | Promise<Reply>)) {
  const endpoint = await startEndpoint(Array.isArray(replies) ? ({ turn }) => replies[turn]! : replies);
  onTestFinished(async () => {
    await endpoint.close();
    expect(endpoint.refusals).toEqual([]);
  });
  const env: Record<string, string> = { DETENT_MODEL: 'compatible:test', DETENT_BASE_URL: endpoint.url };
  return { cwd: scratch(), env, endpoint };
}

const SHOP_CONFIG = `
import { appendFileSync, existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { defineAgent, defineConfig, defineTool } from 'detent';
import { z } from 'zod';

const ledger: string = import.meta.dirname + '/ledger';
const refund = defineTool({
  name: 'refund',
  description: 'Refund an order',
  input: z.object({ usd: z.number().positive() }),
  tier: 'high',
  preview: ({ usd }) => '@@ -0,0 +1 @@\\n+pay ' + usd,
  async execute({ usd }) {
    console.log('paying');
    appendFileSync(ledger, usd + '\\n');
    while (existsSync(import.meta.dirname + '/hold')) await sleep(20);
    return 'paid ' + usd;
  },
});
const note = defineTool({
  name: 'note',
  description: 'Write a note',
  input: z.object({ text: z.string() }),
  tier: 'mid',
  execute: ({ text }) => text,
});
const rules = [
  { tool: 'note', decision: 'ask' },
  { tool: 'refund', when: ({ input }) => input.usd > 500, decision: 'deny' },
];
export default defineConfig({
  agents: [defineAgent({ name: 'shop', model: 'compatible:test', tools: [refund, note], rules, reflect: false })],
  leaseMs: 1000,
});
`;

/** A folder with a config whose `refund` writes to a ledger, and does not return while a file `hold` exists. */
export async function withShop(replies: Parameters<typeof withModel>[0]) {
  const place = await withModel(replies);
  writeFileSync(join(place.cwd, 'detent.config.ts'), SHOP_CONFIG);
  return { ...place, ledger: () => linesOf(join(place.cwd, 'ledger')), hold: join(place.cwd, 'hold') };
}

/** A folder whose config has a scripted agent of test/server/team.ts. */
export function withTeam(kind: 'TEAM' | 'SOLO' = 'TEAM') {
  const cwd = scratch();
  writeFileSync(
    join(cwd, 'detent.config.ts'),
    `import { defineAgent } from 'detent';
    import { scriptedModel } from 'detent/testing';
    import { ${kind} } from '${join(root, 'test/server/team.ts')}';
    const { script, agent } = ${kind}();
    export default { agents: [defineAgent({ name: 'support', model: scriptedModel(script), reflect: false, ...agent })] };`,
  );
  return { cwd };
}

export function linesOf(file: string) {
  return existsSync(file) ? readFileSync(file, 'utf8').split('\n').filter(Boolean) : [];
}

export function call(tool: string, input: object) {
  return { calls: [{ tool, input }] };
}

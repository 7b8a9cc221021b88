import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { dirname, join } from 'node:path';
import { workspaceTools, type WorkspaceOptions } from 'detent/tools';
import { onTestFinished } from 'vitest';
import type { z } from 'zod';
import type { Artifact, ToolContext } from '../../harness/tools/tool.ts';
import { scratch } from '../support/scratch.ts';

export type Files = Record<string, string | Uint8Array>;

/** A folder of files, inside another that stands for the rest of the machine. */
export function folderOf(files: Files = {}) {
  const outside = scratch();
  const root = join(outside, 'project');
  const at = (path: string) => join(root, path);
  const put = (path: string, content: string | Uint8Array) => {
    mkdirSync(dirname(at(path)), { recursive: true });
    writeFileSync(at(path), content);
  };
  mkdirSync(root);
  for (const [path, content] of Object.entries(files)) put(path, content);
  const git = (...args: string[]) =>
    execFileSync('git', ['-c', 'user.name=Test', '-c', 'user.email=test@example.com', ...args], {
      cwd: root,
      encoding: 'utf8',
      stdio: 'pipe',
    });
  const commitAll = () => {
    git('init');
    git('add', '.');
    git('commit', '--allow-empty', '-m', 'First');
  };
  const bytes = (path: string) => readFileSync(at(path));
  return { outside, root, at, put, git, commitAll, bytes, text: (path: string) => bytes(path).toString() };
}

/** The tools of one process, called as the runtime would. */
export function toolsIn(root: string, options?: WorkspaceOptions) {
  const tools = workspaceTools(root, options);
  const artifacts: Artifact[] = [];
  const tool = (name: string) => tools.find((one) => one.name === name)!;
  const parsed = (name: string, input: object) => (tool(name).input as z.ZodType).parse(input) as never;
  const context = (overrides?: Partial<ToolContext>): ToolContext => ({
    callId: 'c1',
    runId: 'r1',
    sessionId: 's1',
    signal: new AbortController().signal,
    attach: (artifact) => artifacts.push(artifact),
    ...overrides,
  });
  return {
    tools,
    tool,
    artifacts,
    call: async <Result = string>(name: string, input: object, overrides?: Partial<ToolContext>) =>
      (await tool(name).execute(parsed(name, input), context(overrides))) as Result,
    preview: async (name: string, input: object) => tool(name).preview!(parsed(name, input), context()),
    reconcile: async (name: string, input: object) =>
      (await tool(name).reconcile!(parsed(name, input), context())).outcome,
  };
}

export function workspace(files?: Files, options?: WorkspaceOptions) {
  const folder = folderOf(files);
  return { ...folder, ...toolsIn(folder.root, options) };
}

/** Matches the error by which a tool says that it applied nothing. */
export function refused(reason: RegExp) {
  return { name: 'ToolError', message: { asymmetricMatch: (message: string) => reason.test(message) } };
}

/** A loopback server that lasts as long as the test. */
export async function serve(respond: RequestListener) {
  const requests: string[] = [];
  const server = createServer((request, response) => {
    requests.push(request.url!);
    respond(request, response);
  });
  await new Promise<void>((resolve) => server.listen(0, '127.0.0.1', resolve));
  onTestFinished(() => server.close().closeAllConnections());
  const { port } = server.address() as AddressInfo;
  return { port, host: `127.0.0.1:${port}`, url: `http://127.0.0.1:${port}`, requests };
}

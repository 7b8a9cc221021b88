// Each case changes a copy of the released API, to show what the checks in `api.test.ts` refuse and allow.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { Option } from 'commander';
import { beforeAll, describe, expect, test } from 'vitest';
import { commandsBreaks, grammarOf } from './breaks/commands.ts';
import { libraryBreaks } from './breaks/library.ts';
import { released } from './breaks/released.ts';
import { routesBreaks } from './breaks/routes.ts';
import { findRelease } from './release.ts';

const release = findRelease();

function edit(report: string, from: string, to: string) {
  expect(report).toContain(from);
  return report.replace(from, to);
}

describe('the check of the library', () => {
  const REFUSED = [
    ['a removed export', '        mcpServers,\n', '', 'detent_mcp.mcpServers: is no longer exported'],
    ['a removed type', '        Caller\n', '', 'detent_server.Caller: is no longer exported'],
    ['a removed entry point', 'namespace detent_tools', 'namespace detent_other', 'detent_tools: is gone'],
    ['a removed method', '    pause(runId: string): Promise<Run>;\n', '', '.pause: is gone'],
    [
      'a new required option',
      'leaseMs?: number;',
      'leaseMs?: number; region: string;',
      '.region: is required',
    ],
    ['an option made required', 'leaseMs?: number', 'leaseMs: number', '(options).leaseMs: is required'],
    ['a removed option', '    retentionMs?: number;\n', '', '(options).retentionMs: is gone'],
    ['a narrower schema', 'output?: z.ZodType;', 'output?: z.ZodObject;', '.output: was ZodType'],
    ['a removed choice', 'interrupt: "interrupt";', '', '.onBusy: has lost "interrupt"'],
    ['a narrowed method parameter', 'after?: number | string', 'after?: number', '.after: has lost string'],
    ['a new required argument', 'close(): Promise', 'close(why: string): Promise', '.close(): needs more'],
    ['a removed result field', '    activeRunId: z.ZodOptional<z.ZodString>;\n', '', '.activeRunId: is gone'],
    [
      'a result field made optional',
      'title: z.ZodString',
      'title: z.ZodOptional<z.ZodString>',
      'may be undefined',
    ],
    ['a result field of another type', 'modelCalls: z.ZodNumber', 'modelCalls: z.ZodString', 'was number'],
    ['a renamed event', "type: 'run.paused'", "type: 'run.held'", 'has lost run.paused'],
    ['a removed event field', '    tokensAfter: number;\n', '', '.tokensAfter: is gone'],
    [
      'less context for a tool',
      '    attach: (artifact: Artifact) => void;\n',
      '',
      '(context).attach: is gone',
    ],
    ['a callback that must be synchronous', '=> string | Promise<string>)', '=> string)', 'has lost Promise'],
    [
      'a wider field of a definition, which a program may read',
      'output?: z.ZodType;',
      'output?: object;',
      '.output',
    ],
    [
      'context that a program which calls a tool has to add',
      'interface ToolContext extends Scope {',
      '$& attempt: number;',
      '.attempt: is required',
    ],
    ['a list that must be mutable', 'agents: readonly Agent[]', 'agents: Agent[]', '.agents: was readonly'],
  ];
  const ALLOWED = [
    ['a new export', '        mcpServers,\n', '        mcpServers,\n        sqliteStore,\n'],
    ['a new option', 'leaseMs?: number;', 'leaseMs?: number; region?: string;'],
    ['a wider option', 'leaseMs?: number;', "leaseMs?: number | 'auto';"],
    ['a new method', 'close(): Promise<void>;', 'close(): Promise<void>; drain(): Promise<void>;'],
    ['a new optional argument', 'close(): Promise', 'close(why?: string): Promise'],
    ['a new result field', 'title: z.ZodString;', 'title: z.ZodString; cost: z.ZodNumber;'],
    ['a new event', "type: 'run.paused';", "type: 'run.paused'; } | { type: 'run.forked'; from: string;"],
    ['a new error code', "'unsupported_format'", "'unsupported_format' | 'gone'"],
    ['a new resolution', "| 'settled'", "| 'settled' | 'escalated'"],
    ['more context for a tool', 'interface ToolContext extends Scope {', '$& attempt?: number;'],
  ];

  let found: Map<string, string>;
  beforeAll(() => {
    const cases = [...REFUSED, ...ALLOWED];
    const reports = cases.map(([, from, to]) => edit(released.library, from, to));
    found = new Map(
      libraryBreaks(released.library, reports).map((breaks, at) => [cases[at][0], breaks.join('\n')]),
    );
  }, 600_000);

  test.for(REFUSED)('refuses %s', ([name, , , problem]) => {
    expect(found.get(name)).toContain(problem);
  });

  test.for(ALLOWED)('allows %s', ([name]) => {
    expect(found.get(name)).toBe('');
  });

  test('throws on a report that does not compile', () => {
    const report = edit(released.library, 'store: Store;', 'store: Missing;');
    expect(() => libraryBreaks(released.library, [report])).toThrow("Cannot find name 'Missing'");
  });
});

describe('the check of the routes', () => {
  const breaksAfter = (from: string, to: string) =>
    routesBreaks(released.routes, edit(released.routes, from, to)).join('\n');

  test.for([
    ['a removed route', 'GET /v1/me\n', 'GET /v1/self\n', 'GET /v1/me: is gone'],
    [
      'a removed response field',
      '"guardReason":{"type":"string"},',
      '',
      'POST /v1/runs 201.guardReason: is gone',
    ],
    ['a response field made optional', '"required":["items"]', '"required":[]', '200.items: may be absent'],
    ['a field of another type', '"title":{"type":"string"}', '"title":{"type":"number"}', 'may be number'],
    ['another status', '"201":', '"202":', 'POST /v1/runs 201: is gone'],
    ['a new required field', '["agent","input"]', '["agent","input","id"]', 'body.id: is required'],
    ['a removed choice', '"queue","reject",', '"queue",', 'body.onBusy: has lost reject'],
    ['a removed kind of reply', '"enum":["reject"]', '"enum":["deny"]', 'body: has lost reject'],
    ['a renamed parameter', '"name":"wait"', '"name":"block"', 'parameters.query.wait: is gone'],
    ['a required parameter', 'false,"name":"wait"', 'true,"name":"wait"', 'query.wait: is required'],
    ['a lower limit', '"maximum":1000}', '"maximum":100}', 'query.limit: has a stricter maximum'],
    ['another scope', '"bearer":["run"]', '"bearer":["admin"]', 'POST /v1/runs: needs another scope'],
    ['a token for an open route', '"security":[]', '"security":[{"bearer":[]}]', 'needs another scope'],
  ])('refuses %s', ([, from, to, problem]) => {
    expect(breaksAfter(from, to)).toContain(problem);
  });

  test.for([
    ['a new route', 'GET /v1/me\n', 'GET /v1/new\n  {"responses":{}}\nGET /v1/me\n'],
    ['a new response field', '"guardReason":', '"cost":{"type":"number"},"guardReason":'],
    ['a new request field', '"onBusy":', '"priority":{"type":"number"},"onBusy":'],
    ['a new outcome', '"timed_out",', '"timed_out","undone",'],
    ['a new kind of request', '{"oneOf":[', '$&{"type":"object","properties":{"type":{"enum":["form"]}}},'],
    ['a higher limit', '"maximum":1000}', '"maximum":5000}'],
  ])('allows %s', ([, from, to]) => {
    expect(breaksAfter(from, to)).toBe('');
  });
});

describe.skipIf(!release)('on the code of the release', () => {
  async function breaksAfter(name: string, change: (command) => unknown) {
    const { createProgram } = await import(pathToFileURL(join(release!, 'server/cli/program.ts')).href);
    const program = createProgram(() => {});
    change(program.commands.find((command) => command.name() === name));
    return { program, breaks: commandsBreaks(released.commands, grammarOf(program)) };
  }
  const flag = (command, name: string) => command.options.find(({ long }) => long === name);

  test('the frozen API is the one that was released', async () => {
    for (const name of ['library', 'routes'])
      expect(released[name]).toBe(readFileSync(join(release!, `test/compatibility/api/${name}.txt`), 'utf8'));
    expect(released.commands).toEqual(grammarOf((await breaksAfter('run', () => {})).program));
  });

  test.for([
    ['demo: is gone', 'demo', (command) => command.name('tour')],
    ['run --agent: is gone', 'run', (command) => command.options.shift()],
    ['serve --port: has another default', 'serve', (command) => flag(command, '--port').default(80)],
    [
      'resolve --outcome: has lost applied',
      'resolve',
      (command) => flag(command, '--outcome').choices(['not_applied']),
    ],
    ['reject --reason: is required', 'reject', (command) => flag(command, '--reason').makeOptionMandatory()],
    ['show --why: is required', 'show', (command) => command.requiredOption('--why <text>')],
    ['approve argument 2: is required', 'approve', (command) => command.registeredArguments[1].argRequired()],
  ])('the check of the commands refuses "%s"', async ([problem, name, change]) => {
    expect((await breaksAfter(name, change)).breaks).toEqual([problem]);
  });

  test('the check of the commands allows new flags, arguments, choices and commands', async () => {
    const { breaks } = await breaksAfter('resolve', (command) => {
      command.addOption(new Option('--note <text>')).argument('[more]').parent.command('export');
      flag(command, '--outcome').choices(['applied', 'not_applied', 'undone']);
    });
    expect(breaks).toEqual([]);
  });
});

// A program written against a release has to keep working. Each test first fails on a break with the released API.
// It then compares a report, so that additions are reviewed too. After an addition, run `npm run update`.
import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Extractor, ExtractorConfig } from '@microsoft/api-extractor';
import { createRuntime } from 'detent';
import { createApp } from 'detent/server';
import { sqliteStore } from 'detent/sqlite';
import { expect, onTestFinished, test } from 'vitest';
import manifest from '../../package.json' with { type: 'json' };
import { createProgram } from '../../server/cli/program.ts';
import { commandsBreaks, grammarOf } from './breaks/commands.ts';
import { libraryBreaks } from './breaks/library.ts';
import { released } from './breaks/released.ts';
import { routesBreaks } from './breaks/routes.ts';

const root = join(import.meta.dirname, '../..');

test('the library has the exports and types of its report', { timeout: 600_000 }, async () => {
  mkdirSync(join(root, '.cache'), { recursive: true });
  const folder = mkdtempSync(join(root, '.cache/api-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const emit = ['-p', 'tsconfig.build.json', '--emitDeclarationOnly', '--outDir', join(folder, 'dist')];
  execFileSync(join(root, 'node_modules/.bin/tsc'), emit, { cwd: root });

  const entries = Object.entries(manifest.exports).flatMap(([path, target]) =>
    typeof target === 'string'
      ? []
      : `export * as detent${path.slice(1).replaceAll(/[/-]/g, '_')} from '${target.default}';`,
  );
  writeFileSync(join(folder, 'entries.d.ts'), entries.join('\n'));
  writeFileSync(join(folder, 'package.json'), JSON.stringify(manifest));
  const compilerOptions = {
    module: 'nodenext',
    target: 'esnext',
    strict: true,
    skipLibCheck: true,
    types: ['node'],
  };
  const config = ExtractorConfig.prepare({
    configObjectFullPath: undefined,
    packageJsonFullPath: join(folder, 'package.json'),
    configObject: {
      projectFolder: folder,
      mainEntryPointFilePath: join(folder, 'entries.d.ts'),
      newlineKind: 'lf',
      compiler: { overrideTsconfig: { compilerOptions, files: ['entries.d.ts'] } },
      apiReport: {
        enabled: true,
        reportFolder: folder,
        reportTempFolder: join(folder, 'temp'),
        reportFileName: 'library',
        includeForgottenExports: true,
      },
    },
  });
  Extractor.invoke(config, { localBuild: true, messageCallback: (message) => void (message.handled = true) });

  const report = readFileSync(join(folder, 'library.api.md'), 'utf8');
  const declarations = report
    .split('```')[1]
    .replace(/^ts\n+/, '')
    .replaceAll(/^ *\/\/.*\n/gm, '');
  expect(libraryBreaks(released.library, [declarations]).flat()).toEqual([]);
  await expect(declarations).toMatchFileSnapshot('api/library.txt');
});

test('the service has the routes and schemas of its report', async () => {
  const runtime = await createRuntime({ agents: [], store: sqliteStore(':memory:') });
  onTestFinished(() => runtime.close());
  const response = await createApp(runtime, { authenticate: () => undefined }).request('/openapi.json');
  const { paths, components } = await response.json();
  const withoutProse = (key: string, value: unknown) =>
    ['description', 'summary'].includes(key) && typeof value === 'string' ? undefined : value;
  const lines = [
    ...Object.entries<object>(paths).flatMap(([path, methods]) =>
      Object.entries(methods).map(([method, route]) => [`${method.toUpperCase()} ${path}`, route]),
    ),
    ...Object.entries(components.schemas),
  ].map(([name, shape]) => `${name}\n  ${JSON.stringify(shape, withoutProse)}\n`);
  expect(routesBreaks(released.routes, lines.join(''))).toEqual([]);
  await expect(lines.join('')).toMatchFileSnapshot('api/routes.txt');
});

test('the command has the arguments and flags of its report', async () => {
  const program = createProgram(() => {});
  expect(commandsBreaks(released.commands, grammarOf(program))).toEqual([]);
  const lines = [program, ...program.commands].map((command) => {
    const flags = command.options.map(
      (option) => `  ${option.flags}${option.argChoices ? ` (${option.argChoices.join(', ')})` : ''}\n`,
    );
    return `${command.name()} ${command.usage()}\n${flags.join('')}`;
  });
  await expect(lines.join('')).toMatchFileSnapshot('api/commands.txt');
});

import type { Flags, TaskFlags } from '../flags.ts';
import { withoutSecrets } from '../project/store.ts';
import { safe } from './text.ts';

const CARRIED = ['config', 'store', 'model', 'workspace', 'mcp'] as const;

/** A command that the user can paste: started as this one was, and with the flags that chose the project. */
export function commandLine(flags: Flags, ...words: string[]): string {
  const carried = CARRIED.flatMap((name) => {
    const value = flags[name];
    return value === undefined ? [] : [`--${name}`, withoutSecrets(value)];
  });
  return [launcher(), ...[...words, ...carried].map(quoted)].join(' ');
}

/** A `commandLine` that goes on with a session, under the same agent. */
export function sessionCommand(flags: TaskFlags, sessionId: string, ...words: string[]): string {
  const chosen = flags.agent === undefined ? [] : ['--agent', flags.agent];
  return commandLine(flags, ...words, '--session', sessionId, ...chosen);
}

function launcher(): string {
  const { npm_lifecycle_event: event, npm_package_name: name } = process.env;
  if (event === 'start' && name === 'detent') return 'npm start --';
  return event === 'npx' ? 'npx detent' : 'detent';
}

function quoted(word: string): string {
  if (/^[\w@%+=:,./-]+$/.test(word)) return word;
  return `'${safe(word).replaceAll("'", String.raw`'\''`)}'`;
}

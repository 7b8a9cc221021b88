import type { Runtime } from 'detent';
import { latestOfSessions } from '../recent-sessions.ts';
import { sessionTable } from './run-table.ts';
import { cyan, dim } from './text.ts';

const COMMANDS = {
  '/attach <file>': 'send an image or a PDF with your next message',
  '/sessions': "list this agent's latest sessions",
  '/help': 'show this',
  '/exit': 'leave, as Ctrl-D does; the session is kept',
};

/** What a line that is a command prints. Any other line, such as one that begins with a path, is a message. */
export async function replyToCommand(
  runtime: Runtime,
  agent: string,
  line: string,
): Promise<string[] | undefined> {
  if (line === '/sessions') return sessionTable(await latestOfSessions(runtime, { agent, limit: 10 }));
  if (line !== '/help') return undefined;
  return [
    ...Object.entries(COMMANDS).map(([name, does]) => `${cyan(name.padEnd(16))}${does}`),
    dim(
      'Ctrl-C cancels a run. Next time, --continue goes on with the latest session, and --session with any.',
    ),
  ];
}

import { createInterface } from 'node:readline';
import { isAttended, print } from './output.ts';
import { cyan } from './text.ts';

/** Lines that arrive this close together were pasted, and are one message. */
const PASTE_MS = 20;

/** What the user says: typed at a prompt with a history, or one message a line from a pipe. */
export async function* userMessages(beforePrompt: () => void, signal: AbortSignal): AsyncGenerator<string> {
  if (!isAttended()) return yield* createInterface({ input: process.stdin, crlfDelay: Infinity, signal });
  const history: string[] = [];
  while (!signal.aborted) {
    beforePrompt();
    const message = await prompt(history, signal);
    if (message === undefined) return;
    yield message;
  }
}

/** The terminal is raw only while this is open, so that Ctrl-C is a signal again while a run works. */
function prompt(history: string[], signal: AbortSignal): Promise<string | undefined> {
  const reader = createInterface({
    input: process.stdin,
    output: process.stdout,
    prompt: `${cyan('›')} `,
    history,
    signal,
  });
  const lines: string[] = [];
  let pause: NodeJS.Timeout | undefined;
  return new Promise((resolve) => {
    reader.on('line', (line) => {
      lines.push(line);
      clearTimeout(pause);
      pause = setTimeout(() => reader.close(), PASTE_MS);
    });
    reader.on('SIGINT', () => {
      if (reader.line === '') return reader.close();
      reader.write(null, { ctrl: true, name: 'e' });
      reader.write(null, { ctrl: true, name: 'u' });
    });
    reader.on('close', () => {
      if (lines.length === 0 || reader.line !== '') print();
      resolve(lines.length === 0 ? undefined : [...lines, reader.line].join('\n').trim());
    });
    reader.prompt();
  });
}

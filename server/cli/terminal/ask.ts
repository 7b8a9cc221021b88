import { on } from 'node:events';
import { userInfo } from 'node:os';
import type { Key } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Json, Reply, Request } from 'detent';
import { brief, safe } from './text.ts';

/** `later` leaves the request open, as Ctrl-D does, and `cancel` is Ctrl-C. */
export type Answer = Reply | 'later' | 'cancel';

type Prompts = typeof import('@clack/prompts');

interface Asking {
  /** An abort takes the prompt away. */
  signal: AbortSignal;
  /** Whether the run will still be there later. */
  canWait: boolean;
}

const TYPE_AHEAD_MS = 50;
const CTRL_C = '\x03';
const CTRL_D = '\x04';
const LATER = { value: 'later', label: 'Decide later', hint: 'the run keeps waiting' } as const;

export function userName(): string | undefined {
  try {
    return userInfo().username;
  } catch {
    // A container's user may have no name.
    return undefined;
  }
}

/** Puts a request to the person at the terminal. Escape goes back to the choices. */
export async function ask(request: Request, asking: Asking): Promise<Answer> {
  const prompts = await import('@clack/prompts');
  await discardTypeAhead();
  const question = request.type === 'approval' ? askApproval : askOutcome;
  for (;;) {
    const { answer, key } = await withKeys(asking.signal, (signal) =>
      question(prompts, request, { ...asking, signal }),
    );
    if (typeof answer !== 'string') return { ...answer, by: userName() };
    if (key !== 'escape' || asking.signal.aborted) return key === 'end' ? 'later' : answer;
  }
}

/** Listens for Ctrl-D and Ctrl-C while a run waits for something other than this person. */
export async function standBy(signal: AbortSignal): Promise<Answer> {
  try {
    for await (const [keys] of on(process.stdin.setRawMode(true).resume(), 'data', { signal })) {
      if (String(keys).includes(CTRL_C)) return 'cancel';
      if (String(keys).includes(CTRL_D)) break;
    }
  } catch (error) {
    if (!signal.aborted) throw error;
  } finally {
    process.stdin.setRawMode(false).pause();
  }
  return 'later';
}

/** Left to itself, a prompt takes Escape for Ctrl-C, and after Ctrl-D it hears no more keys and never ends. */
async function withKeys(
  signal: AbortSignal,
  prompt: (signal: AbortSignal) => Promise<Answer>,
): Promise<{ answer: Answer; key?: 'escape' | 'end' }> {
  const ended = new AbortController();
  let key: 'escape' | undefined;
  const listener = (_text: unknown, { name, ctrl }: Key): void => {
    key = name === 'escape' ? name : undefined;
    // Once the prompt has had the key too, or it would draw itself again after it had closed.
    if (ctrl && name === 'd') queueMicrotask(() => ended.abort());
  };
  process.stdin.on('keypress', listener);
  try {
    const answer = await prompt(AbortSignal.any([signal, ended.signal]));
    return { answer, key: ended.signal.aborted ? 'end' : key };
  } finally {
    process.stdin.off('keypress', listener);
  }
}

/** An Enter pressed while the model was working must not approve a call that nobody has seen. */
async function discardTypeAhead(): Promise<void> {
  process.stdin.setRawMode(true).resume();
  await sleep(TYPE_AHEAD_MS);
  process.stdin.setRawMode(false).pause();
}

async function askApproval(
  { select, text }: Prompts,
  request: Request,
  { signal, canWait }: Asking,
): Promise<Answer> {
  const tool = brief(request.tool, 64);
  const canRemember =
    request.type === 'approval' && request.tier !== 'high' && (request.needs?.quorum ?? 1) === 1;
  const choice = await select({
    message: `Run ${tool}?`,
    options: [
      { value: 'approve', label: 'Approve' },
      ...(canRemember ? [{ value: 'remember', label: `Approve, and allow ${tool} for this session` }] : []),
      { value: 'edit', label: 'Edit the arguments' },
      { value: 'reject', label: 'Reject' },
      ...(canWait ? [LATER] : []),
    ],
    signal,
  });
  switch (choice) {
    case 'approve':
      return { type: 'approve' };
    case 'remember':
      return { type: 'approve', remember: true };
    case 'edit': {
      const edited = await text({
        message: `Arguments, as JSON${request.effectiveInput === undefined ? '' : ', before the schema transforms them'}`,
        initialValue: safe(JSON.stringify(request.input)),
        validate: (value = '') => (parseJson(value) === undefined ? 'That is not valid JSON.' : undefined),
        signal,
      });
      return typeof edited === 'string' ? { type: 'approve', input: parseJson(edited) } : 'cancel';
    }
    case 'reject': {
      const reason = await text({ message: 'Why? The model is told.', placeholder: 'optional', signal });
      return typeof reason === 'string' ? { type: 'reject', reason: reason.trim() || undefined } : 'cancel';
    }
    default:
      return choice === 'later' ? 'later' : 'cancel';
  }
}

async function askOutcome({ select }: Prompts, request: Request, { signal }: Asking): Promise<Answer> {
  const choice = await select<'applied' | 'not_applied' | 'later'>({
    message: `Did ${brief(request.tool, 64)} take effect?`,
    options: [
      { value: 'applied', label: 'Yes, it did' },
      { value: 'not_applied', label: 'No, it did not' },
      LATER,
    ],
    initialValue: 'later',
    signal,
  });
  if (typeof choice !== 'string') return 'cancel';
  return choice === 'later' ? choice : { type: 'resolve', outcome: choice };
}

function parseJson(text: string): Json | undefined {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

// `detent demo`. This process is only a client: it starts a run, shows it, and does away with its worker.
import type { ChildProcess } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { createRuntime, type Request, type Run, type Runtime } from 'detent';
import { sqliteStore } from 'detent/sqlite';
import { EXIT, type ExitStatus, exitStatusOf } from '../exit.ts';
import type { Flags } from '../flags.ts';
import { onStopSignal } from '../signals.ts';
import { type Answer, ask } from '../terminal/ask.ts';
import { explainRefusal } from '../terminal/attend.ts';
import { requestCard } from '../terminal/cards.ts';
import { Follower } from '../terminal/follower.ts';
import { isAttended, printJson } from '../terminal/output.ts';
import { demoAgent } from './agent.ts';
import { Narrator } from './narrator.ts';
import { complaint, refundsIn } from './shop.ts';
import { Workers } from './workers.ts';

interface Stage {
  runtime: Runtime;
  workers: Workers;
  ledger: string;
  /** Absent with --json. */
  narrator: Narrator | undefined;
  signal: AbortSignal;
}

/** Time for a person to read that the worker has died, before the next one mends things. */
const PAUSE_MS = 1200;

export async function showDemo({ json }: Flags): Promise<ExitStatus> {
  const folder = mkdtempSync(join(tmpdir(), 'detent-demo-'));
  process.once('exit', () => rmSync(folder, { recursive: true, force: true }));
  const [store, ledger] = [join(folder, 'runs.db'), join(folder, 'ledger.csv')];
  const runtime = await createRuntime({
    agents: [demoAgent(ledger)],
    store: sqliteStore(store),
    concurrency: 0,
  });
  const workers = new Workers(store, ledger);
  const narrator = json ? undefined : new Narrator();
  const interrupt = new AbortController();
  onStopSignal(() => interrupt.abort());
  try {
    const signal = AbortSignal.any([interrupt.signal, workers.trouble]);
    const run = await play({ runtime, workers, ledger, narrator, signal });
    if (json) printJson(run);
    return exitStatusOf(run);
  } catch (error) {
    if (interrupt.signal.aborted) return EXIT.failed;
    throw error;
  } finally {
    narrator?.screen.settle();
    await workers.killAll();
    await runtime.close();
  }
}

async function play(stage: Stage): Promise<Run> {
  const { runtime, workers, ledger, narrator, signal } = stage;
  const first = workers.start();
  narrator?.opening(first.pid);
  const { id } = await runtime.start('demo', complaint(ledger));
  const follower = new Follower(runtime, id, (event) => narrator?.show(event));
  const crash = Promise.withResolvers<boolean>();
  first.once('message', () => crash.resolve(true));

  let run = await follower.toNextStop(signal);
  narrator?.approval();
  for (const request of run.requests) await decide(stage, request);

  // A refund that is refused never pays, and the run then ends with its worker alive.
  const ending = follower.toNextStop(signal);
  const hasPaid = await Promise.race([crash.promise, ending.then(() => false)]);
  if (hasPaid) await killAndReplace(stage, first);
  run = await ending;
  narrator?.closing(run, refundsIn(ledger), hasPaid);
  return run;
}

async function decide({ runtime, narrator, signal }: Stage, request: Request): Promise<void> {
  narrator?.screen.block(requestCard(request));
  const isAsked = narrator !== undefined && isAttended();
  for (;;) {
    const answer: Answer = isAsked
      ? await ask(request, { signal, canWait: false })
      : { type: 'approve', by: 'the demo' };
    const replying =
      typeof answer === 'string'
        ? runtime.cancel(request.runId)
        : runtime.respond(request.runId, request.id, answer);
    if (await (isAsked ? replying.catch(explainRefusal) : replying)) return;
    if ((await runtime.get(request.runId)).requests.length === 0) return;
  }
}

async function killAndReplace({ workers, ledger, narrator }: Stage, first: ChildProcess): Promise<void> {
  await workers.kill(first);
  narrator?.crash(first, refundsIn(ledger));
  if (narrator && process.stdout.isTTY) await sleep(PAUSE_MS);
  const second = workers.start();
  narrator?.recovery(second.pid);
}

// Each move, made for real: through the public API, or by opening a gate.
import { DetentError, TerminalError, ToolError } from 'detent';
import type { FinishedCall, Reply } from '../../actors/api/inputs.ts';
import type { Runtime } from '../../actors/api/runtime.ts';
import type { Request, Run } from '../../actors/api/shapes.ts';
import type { ScriptedReply } from '../../harness/models/scripted.ts';
import { GRACE_MS } from '../../harness/tools/invocation.ts';
import {
  AGENT,
  ESCALATE_MS,
  LONG_WAIT_MS,
  type Move,
  type MoveType,
  PEOPLE,
  SESSION,
  STARTER,
  TIMEOUT_MS,
} from '../tree/vocabulary.ts';
import { callInput, CONTEXT_TOKENS } from './agent.ts';
import type { Played } from './history.ts';
import type { Gate, Job, World } from './world.ts';

/** Gives nothing if the move is not possible now, as after a crash that changed the course of the run. */
type Play = (world: World, move: Move) => Ready | undefined | false;

interface Ready {
  callId?: string;
  go(played: Played): unknown;
}

const gateOf = (world: World, kind: Gate['kind'], { slot, inChild }: Move) =>
  world.gates.find((gate) => gate.kind === kind && gate.slot === slot && gate.inChild === inChild);

const jobOf = ({ jobs }: World, { slot, inChild }: Move) =>
  [...jobs.values()].findLast((job) => job.slot === slot && job.inChild === inChild);

const activeRun = ({ runs }: World, { inChild }: Partial<Move> = {}): Run | undefined =>
  runs.find(
    ({ status, parent }) => !parent === !inChild && ['running', 'waiting', 'paused'].includes(status),
  );

function says(reply: ScriptedReply, kind: Gate['kind'] = 'plan'): Play {
  return (world, move) => {
    const gate = gateOf(world, kind, move);
    return gate && { go: () => gate.resolve(reply) };
  };
}

const controls = (tool: string, input: object): Play => says({ calls: [{ tool, input }] });

const plans = (status: string): Play =>
  controls('plan', { goals: [{ id: 'g1', text: 'The goal', status, reason: 'Why not' }], answer: 'Done.' });

function providerFails(message: string, response: object, kinds: Gate['kind'][] = ['plan']): Play {
  return (world, move) => {
    const [gate] = kinds.flatMap((kind) => gateOf(world, kind, move) ?? []);
    return gate && { go: () => gate.reject(Object.assign(new Error(message), response)) };
  };
}

function toolEnds(effect: 'applied' | 'not applied', error?: Error): Play {
  return (world, move) => {
    const gate = gateOf(world, 'tool', move);
    const { callId = '' } = gate ?? {};
    const job = world.jobs.get(callId);
    // A tool whose result has been sent from outside can only suspend or throw.
    if (!gate || (error ? gate.signal?.aborted : job?.sent)) return undefined;
    function go(): void {
      if (job) job.isOver = true;
      if (world.ledger.get(callId) === 'begun') world.ledger.set(callId, effect);
      if (error) gate?.reject(error);
      else gate?.resolve([{ source: 'ledger', text: 'Done.' }]);
    }
    return { callId: gate.callId, go };
  };
}

/** Nobody here lies. A call that has begun and not ended may turn out either way. */
function attest(world: World, callId: string, outcome: string, tell: Ready['go']): Ready | false {
  const truth = world.ledger.get(callId) ?? 'not applied';
  function go(played: Played): void {
    if (outcome === 'applied') world.ledger.set(callId, 'applied');
    tell(played);
  }
  const isLie = outcome === (truth === 'applied' ? 'not_applied' : truth === 'not applied' && 'applied');
  return !isLie && { callId, go };
}

function finds(outcome: 'applied' | 'not_applied' | 'unknown'): Play {
  return (world, move) => {
    const gate = gateOf(world, 'reconcile', move);
    return gate && attest(world, gate.callId ?? '', outcome, () => gate.resolve({ outcome }));
  };
}

/** It is not awaited: the worker may die first, and a cancel waits for the run to end. */
function command(world: World, send: (runtime: Runtime, played: Played) => Promise<unknown>): Ready['go'] {
  return (played) => {
    const { worker } = world;
    send(worker.runtime, played).then(
      () => {
        // What a worker says after it was given up for dead reaches no caller.
        if (worker === world.worker) played.isAcknowledged = true;
      },
      (error: unknown) => {
        // Trouble can change the course of a run so that the command no longer fits it.
        const isRefusal = error instanceof DetentError && ['conflict', 'invalid_input'].includes(error.code);
        if (error instanceof DetentError) played.refusal = error.code;
        // The oracle says who may be turned away.
        if (played.refusal === 'forbidden') return;
        if (isRefusal && (world.struck || played.move.type === 'contradicts')) return;
        world.history.push({ type: 'logged', message: String(error) });
      },
    );
  };
}

function sends(world: World, { runId, callId }: Job, result: FinishedCall): Ready {
  return { callId, go: command(world, (runtime) => runtime.finishCall(runId, callId, result)) };
}

/** The system behind a tool reports how its job ended. */
function finishes(truth: 'applied' | 'not applied', result: FinishedCall): Play {
  return (world, move) => {
    const job = jobOf(world, move);
    if (!job || job.isOver || job.sent?.played.hasLanded) return undefined;
    const known = world.ledger.get(job.callId);
    if (known && known !== 'begun' && known !== truth) return undefined;
    function go(played: Played): void {
      if (known) world.ledger.set(job!.callId, truth);
      job!.sent = { result, played };
      sends(world, job!, result).go(played);
    }
    return { callId: job.callId, go };
  };
}

function resends(change: (result: FinishedCall) => FinishedCall): Play {
  return (world, move) => {
    const job = jobOf(world, move);
    return job?.sent?.played.hasLanded && sends(world, job, change(job.sent.result));
  };
}

/** A person sees only the root, so a child's request is found and answered there. */
function responds(reply: (slot: number) => Reply): Play {
  return (world, move) => {
    const { slot = 0 } = move;
    const given = reply(slot);
    const [root, owner] = [activeRun(world), activeRun(world, move)];
    const request = root?.requests.find(
      ({ type, runId, input }) =>
        type === (given.type === 'resolve' ? 'unknown_outcome' : 'approval') &&
        runId === owner?.id &&
        callInput.parse(input).slot === slot,
    );
    if (!root || !request) return undefined;
    const { id, callId } = request;
    const needsTwo = request.type === 'approval' && request.needs?.quorum === 2;
    const person = needsTwo ? PEOPLE[move.type] : undefined;
    const hasApproved = needsTwo && request.approvals?.some(({ by }) => by === person?.name);
    if (move.type === 'secondApproves' && !needsTwo) return undefined;
    if (hasApproved && (move.type === 'approve' || move.type === 'secondApproves')) return undefined;
    const author = person && { by: person.name, roles: person.roles };
    const go = command(world, (runtime) => runtime.respond(root.id, id, { ...given, ...author }));
    return given.type === 'resolve' ? attest(world, callId, given.outcome, go) : { callId, go };
  };
}

function starts(onBusy: 'queue' | 'interrupt'): Play {
  return (world) => {
    const goals = world.scenario.hasGoal && ['The goal'];
    const options = { id: `run${world.runs.length + 1}`, sessionId: SESSION, goals, onBusy, by: STARTER };
    return { go: command(world, (runtime) => runtime.start(AGENT, 'Do the work.', options)) };
  };
}

function onRun(
  send: (runtime: Runtime, id: string, played: Played) => Promise<unknown>,
  find = activeRun,
): Play {
  return (world, move) => {
    const run = find(world, move);
    return run && { go: command(world, (runtime, played) => send(runtime, run.id, played)) };
  };
}

async function handOver(world: World, concurrency?: number): Promise<void> {
  let isClosed = false;
  void world.worker.runtime.close().then(() => (isClosed = true));
  await world.quiet();
  if (world.worker.isFrozen) return;
  if (!isClosed) throw new Error('The worker does not close, though no tool is running.');
  await world.replaceWorker(concurrency);
}

const approves = responds(() => ({ type: 'approve' }));
const amends = responds((slot) => ({ type: 'approve', input: { slot, isEdited: true } }));

function deadlineOf({ needs, createdAt, expiresAt }: Extract<Request, { type: 'approval' }>): string {
  const mayEscalate = needs?.roles?.length === 1;
  return mayEscalate ? new Date(Date.parse(createdAt) + ESCALATE_MS).toISOString() : expiresAt;
}

const isToolRunning = ({ gates }: World) => gates.some(({ slot }) => slot !== undefined);

export const PLAYS: Record<MoveType, Play> = {
  calls(world, move) {
    const calls = move.tools?.map((tool, slot) => ({
      tool,
      input: tool === 'retrieve' ? { query: `${slot}` } : tool === 'helper' ? { task: 'Help.' } : { slot },
    }));
    return says({ calls })(world, move);
  },
  answer: says('Done.'),
  reflect: controls('reflect', {
    conclusion: 'It went well.',
    sideEffects: [],
    confidence: 1,
    answer: 'Done.',
  }),
  question: controls('ask_user', { question: 'Which one?' }),
  slip: says('Done, as [e99] shows.'),
  closeGoal: plans('answered'),
  dropGoal: plans('dropped'),
  empty: says(''),
  badCall: controls('no_such_tool', {}),
  ramble: says({
    text: 'Hmm. '.repeat(CONTEXT_TOKENS),
    calls: [{ tool: 'think', input: { goal: 'Think' } }],
  }),
  explain: says('It could not be done.', 'explanation'),
  summarize: says('Notes.', 'summary'),
  busy: providerFails('Overloaded', { statusCode: 503 }),
  away: providerFails('Overloaded', {
    statusCode: 503,
    responseHeaders: { 'retry-after': `${LONG_WAIT_MS / 1000}` },
  }),
  badKey: providerFails('Invalid API key', { statusCode: 401 }, ['plan', 'explanation']),
  overflow: providerFails('The prompt is too long', { statusCode: 400 }),

  returns: toolEnds('applied'),
  refuses: toolEnds('not applied', new ToolError('Out of stock.')),
  throws: toolEnds('applied', new Error('The socket closed.')),
  halts: toolEnds('not applied', new TerminalError('The account is closed.')),
  hangs: (world) => ({
    async go() {
      world.clock.now += TIMEOUT_MS;
      await world.quiet();
      world.clock.now += GRACE_MS;
    },
  }),
  suspends(world, move) {
    const gate = gateOf(world, 'tool', move);
    return gate && { callId: gate.callId, go: () => gate.resolve(gate.suspension) };
  },
  finishes: finishes('applied', { output: 'Done.' }),
  finishFails: finishes('not applied', { error: 'Out of stock.', applied: false }),
  finishesAgain: resends((result) => result),
  contradicts: resends(() => ({ output: 'Something else.' })),
  notified: says('', 'onCancel'),
  foundApplied: finds('applied'),
  foundNotApplied: finds('not_applied'),
  cannotTell: finds('unknown'),

  start: starts('queue'),
  interrupt: starts('interrupt'),
  withdraw: onRun(
    (runtime, id) => runtime.cancel(id),
    ({ runs }) => runs.find(({ status }) => status === 'queued'),
  ),
  approve: approves,
  approvesAgain: approves,
  secondApproves: approves,
  seniorApproves: approves,
  starterApproves: approves,
  amend: amends,
  secondAmends: amends,
  reject: responds(() => ({ type: 'reject' })),
  resolveApplied: responds(() => ({ type: 'resolve', outcome: 'applied' })),
  resolveNotApplied: responds(() => ({ type: 'resolve', outcome: 'not_applied' })),
  steer: (world, move) =>
    onRun((runtime, id, played) => {
      played.text = `Steer number ${world.nextId()}.`;
      return runtime.steer(id, { message: played.text });
    })(world, move),
  pause: onRun((runtime, id) => runtime.pause(id)),
  resume: onRun((runtime, id) => runtime.resume(id)),
  cancel: onRun((runtime, id) => runtime.cancel(id)),
  end: (world) => ({ go: command(world, (runtime) => runtime.sessions.end(SESSION)) }),

  crash: (world) => ({ go: () => world.worker.freeze() }),
  restart: (world) => !isToolRunning(world) && { go: () => handOver(world) },
  leave: (world) => world.gates.length === 0 && { go: () => handOver(world, 0) },
  arrive: (world) => world.isUnattended && { go: () => handOver(world) },
  wait(world, move) {
    const run = activeRun(world, move);
    const expiries = run?.requests.flatMap((request) =>
      request.type === 'approval' ? deadlineOf(request) : [],
    );
    // A paused run does not show its suspended call.
    const suspended = [...world.jobs.values()].findLast(({ runId }) => runId === run?.id);
    const until = run?.blockedOn?.until ?? expiries?.sort()[0] ?? suspended?.until;
    return (
      until !== undefined && { go: () => (world.clock.now = Math.max(world.clock.now, Date.parse(until))) }
    );
  },
};

const forEitherCall = (...types: MoveType[]): Move[] =>
  types.flatMap((type) => [0, 1].map((slot) => ({ type, slot })));

/** What a helpful world does next. Gives nothing once every run has ended, or if nothing can be done. */
export function calmMove(world: World): Move | undefined {
  const run = activeRun(world);
  if (!run) return undefined;
  const moves: Move[] = [
    { type: 'arrive' },
    { type: 'reflect' },
    { type: 'explain' },
    { type: 'summarize' },
    ...forEitherCall(
      'notified',
      'foundNotApplied',
      'foundApplied',
      'resolveNotApplied',
      'resolveApplied',
      'returns',
      'suspends',
      'approve',
      'secondApproves',
    ),
    { type: run.status === 'paused' ? 'resume' : 'wait' },
  ];
  return moves
    .flatMap((move): Move[] => [move, { ...move, inChild: true }])
    .find((move) => PLAYS[move.type](world, move));
}

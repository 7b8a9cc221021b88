import { DetentError, type Reply, type Request, type Run, type Runtime } from 'detent';
import { type Execution, WORKFLOW, type World } from './world.ts';

const FAIR_REFUSAL = /^(store_unavailable|conflict|invalid_input The edit was refused.*daily budget)/;

const RESEND_MS = 2000;

export const resultOf = (callId: string) => `The job of ${callId} has ended.`;

const isFinal = ({ isOver, by, job }: Execution) => (job ? job !== 'running' : isOver || !by.isAlive);

/** Callers, approvers and the senders of webhooks. They use any process, press twice, and remember what they were promised. */
export class People {
  readonly #world: World;
  readonly started = new Set<string>();
  readonly cancelled = new Set<string>();
  readonly steers: { runId: string; message: string; isAcknowledged: boolean }[] = [];
  readonly replies: { request: Request; reply: Reply }[] = [];
  /** By run: how many of its parcels' scans were acknowledged. */
  readonly #scanned = new Map<string, number>();

  constructor(world: World) {
    this.#world = world;
    world.onJobEnded = (execution) => this.#report(execution);
  }

  start(id: string) {
    const { dice } = this.#world;
    const sessionId = dice.chance(0.4) ? `shared${dice.between(1, 2)}` : `of-${id}`;
    const onBusy = dice.chance(0.2) ? 'interrupt' : 'queue';
    this.#sendMaybeTwice(`start ${id}`, async (runtime) => {
      await runtime.start('clerk', `Task ${id}`, { id, sessionId, onBusy });
      this.started.add(id);
    });
  }

  startErrand(id: string) {
    const sessionId = this.#world.dice.chance(0.3) ? 'errands' : `of-${id}`;
    this.#sendMaybeTwice(`start ${id}`, async (runtime) => {
      await runtime.start(WORKFLOW, { runId: id, sessionId }, { id, sessionId, onBusy: 'queue' });
      this.started.add(id);
    });
  }

  /** Sends the first scan that was not acknowledged, whether or not the machine waits for it yet. */
  scan({ id: runId }: Run) {
    const parcel = (this.#scanned.get(runId) ?? 0) + 1;
    if (parcel > 2) return;
    const id = `parcel${parcel}`;
    this.#sendMaybeTwice(`scan ${id} of ${runId}`, async (runtime) => {
      await runtime.send(runId, { type: 'scan', id }, { id, defer: true });
      this.#scanned.set(runId, Math.max(parcel, this.#scanned.get(runId) ?? 0));
    });
  }

  meddle({ id: runId, agent }: Run) {
    const action = this.#world.dice.pick(['cancel', 'steer', 'steer', 'pause', 'resume'] as const);
    if (action === 'steer') return agent === WORKFLOW ? undefined : this.#steer(runId);
    this.#sendMaybeTwice(`${action} ${runId}`, async (runtime) => {
      await runtime[action](runId);
      if (action === 'cancel') this.cancelled.add(runId);
    });
  }

  resume({ id }: Run) {
    this.#send(`resume ${id}`, (runtime) => runtime.resume(id));
  }

  /** Through the run that shows the request, which may be an ancestor of the one that made it. */
  answer({ id: through }: Run, request: Request) {
    const world = this.#world;
    if (request.type === 'approval') {
      this.#reply(through, request, this.#verdict());
      if (world.dice.chance(0.3)) this.#reply(through, request, this.#verdict());
    } else if (world.executionsOf(request.callId).every(isFinal)) {
      // The system behind the tool is consulted only once its answer is final.
      const outcome = world.isApplied(request.callId) ? 'applied' : 'not_applied';
      this.#reply(through, request, { type: 'resolve', outcome });
    }
  }

  /** As a webhook is, a job's result is sent until it is acknowledged. A different one follows it. */
  #report(execution: Execution) {
    const world = this.#world;
    const { runId, callId, isApplied, job } = execution;
    if (job === 'acknowledged') return;
    const result = isApplied ? { output: resultOf(callId) } : { error: resultOf(callId), applied: false };
    this.#sendMaybeTwice(`finish ${callId}`, async (runtime) => {
      await runtime.finishCall(runId, callId, result).catch((error: unknown) => {
        world.require(
          (error as DetentError).code !== 'conflict',
          `P11: the result of ${callId} is a conflict`,
        );
        throw error;
      });
      execution.job = 'acknowledged';
      await runtime.finishCall(runId, callId, { output: 'Something else.' });
      world.require(false, `P11: ${callId} took a second, different result`);
    });
    world.clock.after(RESEND_MS, () => this.#report(execution));
  }

  #verdict(): Reply {
    const { dice } = this.#world;
    if (dice.chance(0.25)) return { type: 'reject' };
    return dice.chance(0.25)
      ? { type: 'approve', input: { usd: dice.between(21, 40) } }
      : { type: 'approve' };
  }

  #reply(through: string, request: Request, reply: Reply) {
    this.#sendMaybeTwice(`${reply.type} ${request.callId}`, async (runtime) => {
      await runtime.respond(through, request.id, reply);
      if (through !== request.runId) this.#world.seen.add('answered through an ancestor');
      this.replies.push({ request, reply });
    });
  }

  /** Sent once, since two steers with the same words are two steers. */
  #steer(runId: string) {
    const steer = { runId, message: `Steer ${this.steers.length}`, isAcknowledged: false };
    this.steers.push(steer);
    this.#send(`steer ${runId}`, async (runtime) => {
      await runtime.steer(runId, { message: steer.message });
      steer.isAcknowledged = true;
    });
  }

  #sendMaybeTwice(what: string, command: (runtime: Runtime) => Promise<unknown>) {
    const { clock, dice } = this.#world;
    this.#send(what, command);
    if (this.#world.strikes('doubled command', what))
      clock.after(dice.pick([0, 10, 1000]), () => this.#send(what, command));
  }

  #send(what: string, command: (runtime: Runtime) => Promise<unknown>) {
    const world = this.#world;
    const serving = world.processes.filter((each) => each.isAlive && each.runtime && !each.isDraining);
    if (serving.length === 0) return;
    const { name, runtime, after } = world.dice.pick(serving);
    const refused = (error: unknown) => {
      const isFair = error instanceof DetentError && FAIR_REFUSAL.test(`${error.code} ${error.message}`);
      world.tell(`${name} refuses ${what}: ${String(error)}`);
      world.require(isFair, `${what} threw ${String(error)}`);
    };
    after(0, () => {
      world.tell(`${name} is told to ${what}`);
      command(runtime!).then(() => world.tell(`${name} acknowledges ${what}`), refused);
    });
  }
}

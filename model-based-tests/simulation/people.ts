import { DetentError, type Reply, type Request, type Run, type Runtime } from 'detent';
import type { World } from './world.ts';

const FAIR_REFUSAL = /^(store_unavailable|conflict|invalid_input The edit was refused.*daily budget)/;

/** Callers and approvers. They use any process, press twice, and remember what they were promised. */
export class People {
  readonly #world: World;
  readonly started = new Set<string>();
  readonly cancelled = new Set<string>();
  readonly steers: { runId: string; message: string; isAcknowledged: boolean }[] = [];
  readonly replies: { request: Request; reply: Reply }[] = [];

  constructor(world: World) {
    this.#world = world;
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

  meddle({ id: runId }: Run) {
    const action = this.#world.dice.pick(['cancel', 'steer', 'steer', 'pause', 'resume'] as const);
    if (action === 'steer') return this.#steer(runId);
    this.#sendMaybeTwice(`${action} ${runId}`, async (runtime) => {
      await runtime[action](runId);
      if (action === 'cancel') this.cancelled.add(runId);
    });
  }

  resume({ id }: Run) {
    this.#send(`resume ${id}`, (runtime) => runtime.resume(id));
  }

  answer(request: Request) {
    const world = this.#world;
    if (request.type === 'approval') {
      this.#reply(request, this.#verdict());
      if (world.dice.chance(0.3)) this.#reply(request, this.#verdict());
    } else if (world.executionsOf(request.callId).every(({ isOver, by }) => isOver || !by.isAlive)) {
      // The system behind the tool is consulted only once its answer is final.
      const outcome = world.isApplied(request.callId) ? 'applied' : 'not_applied';
      this.#reply(request, { type: 'resolve', outcome });
    }
  }

  #verdict(): Reply {
    const { dice } = this.#world;
    if (dice.chance(0.25)) return { type: 'reject' };
    return dice.chance(0.25)
      ? { type: 'approve', input: { usd: dice.between(21, 40) } }
      : { type: 'approve' };
  }

  #reply(request: Request, reply: Reply) {
    this.#sendMaybeTwice(`${reply.type} ${request.callId}`, async (runtime) => {
      await runtime.respond(request.runId, request.id, reply);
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

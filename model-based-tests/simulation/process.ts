import type { Runtime, RuntimeOptions } from 'detent';
import type { Environment } from '../../actors/environment.ts';
import { createRuntimeIn } from '../../actors/runtime.ts';
import { clerk } from './clerk.ts';
import { wire } from './wire.ts';
import { LEASE_MS, type Process, type World } from './world.ts';

type Code = (process: SimulatedProcess) => Pick<RuntimeOptions, 'agents' | 'workflows'>;

export class SimulatedProcess implements Process {
  readonly world: World;
  readonly name: string;
  readonly #concurrency: number;
  readonly #code: Code;
  runtime?: Runtime;
  workerId: string | undefined;
  wake: ((sessionId: string) => Promise<void>) | undefined;
  isAlive = true;
  isDraining = false;
  #frozenUntil = 0;
  #cutOffUntil = 0;

  constructor(world: World, concurrency: number, code: Code = clerk) {
    this.#code = code;
    this.world = world;
    this.name = `${concurrency > 0 ? 'worker' : 'client'}${world.processes.length}`;
    this.#concurrency = concurrency;
    world.processes.push(this);
  }

  get isCutOff() {
    return this.world.clock.now() < this.#cutOffUntil;
  }

  async boot() {
    const { world, name } = this;
    const { clock, dice } = world;
    const env: Environment = { now: clock.now, after: this.after, random: dice.random, id: dice.id };
    this.runtime = await createRuntimeIn(env, {
      ...this.#code(this),
      store: wire(this),
      concurrency: this.#concurrency,
      leaseMs: LEASE_MS,
      logger: {
        info() {},
        warn: (_fields, message) => world.tell(`${name} warns: ${message}`),
        // One that closes while the store is away gives its sessions up, and says so.
        error: (fields, message) =>
          world.require(this.isDraining, `${name} logged: ${message} ${JSON.stringify(fields)}`),
      },
    });
  }

  readonly after = (ms: number, then: () => void) => {
    const { clock, dice } = this.world;
    let isStopped = false;
    const fire = () => {
      if (isStopped || !this.isAlive) return;
      const frozenMs = this.#frozenUntil - clock.now();
      // What fell due during a freeze comes in any order.
      if (frozenMs > 0) clock.after(frozenMs + dice.between(0, 3), fire);
      else then();
    };
    clock.after(ms, fire);
    return () => void (isStopped = true);
  };

  sleep(ms: number) {
    return new Promise<void>((resolve) => this.after(ms, resolve));
  }

  temptFate(doing: string) {
    const { world } = this;
    if (!this.isAlive || !this.runtime) return;
    const where = `${this.name} ${doing}`;
    const aWhileOn = () => world.clock.now() + world.dice.between(LEASE_MS / 4, LEASE_MS * 4);
    if (world.strikes('crash', where)) this.exit();
    else if (world.strikes('freeze', where)) this.#frozenUntil = aWhileOn();
    else if (world.strikes('partition', where)) this.#cutOffUntil = aWhileOn();
    else if (!this.isDraining && world.strikes('drain', where)) this.after(0, () => void this.drain());
  }

  async drain() {
    this.isDraining = true;
    await this.runtime?.close();
    this.exit();
  }

  /** A supervisor starts another in its place. */
  exit() {
    if (!this.isAlive) return;
    const { world } = this;
    this.isAlive = false;
    if (world.isOver) return;
    world.clock.after(
      world.dice.between(10, 3000),
      () => void new SimulatedProcess(world, this.#concurrency, this.#code).boot(),
    );
  }
}

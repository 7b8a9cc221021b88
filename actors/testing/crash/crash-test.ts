import { z } from 'zod';
import { DetentError, messageOf } from '../../../guardrails/errors.ts';
import { checked } from '../../api/inputs.ts';
import type { Request, Run } from '../../api/shapes.ts';
import { story } from '../story.ts';
import type { CrashReport, CrashTestOptions, Fixture, Surroundings } from '../types.ts';
import { brokenPromise } from './promises.ts';
import { retell } from './retell.ts';
import { Stalled, World } from './world.ts';

const callback = z.custom((value) => typeof value === 'function', 'Expected a function');
const surroundings = { respond: callback.optional(), drive: callback.optional() };

// Strict, since a misspelt `check` would otherwise let every test pass.
const fixtureSchema = z.strictObject({
  definition: z.looseObject({ name: z.string() }),
  check: callback.optional(),
  ...surroundings,
});
const optionsSchema = z.strictObject({
  setup: callback,
  input: z.unknown().optional(),
  options: z.unknown().optional(),
  limits: z.unknown().optional(),
  patienceMs: z.int().positive().optional(),
  ...surroundings,
});

interface Trial {
  world: World;
  run?: Run;
  failure?: CrashReport['failures'][number];
}

export async function crashTest(options: CrashTestOptions): Promise<CrashReport> {
  checked(optionsSchema, options, 'options of crashTest');
  const calm = await trial(options);
  if (calm.failure) return { ok: false, crashPoints: 0, failures: [calm.failure] };

  const failures: CrashReport['failures'] = [];
  let crashPoints = 0;
  for (let point = 0; point < calm.world.pointsPassed; point++) {
    const { world, failure } = await trial(options, point, calm.run);
    // Calls that race in real time may take fewer commits than they did at first.
    if (world.pointsPassed > point) crashPoints++;
    if (failure) failures.push(failure);
  }
  return { ok: failures.length === 0, crashPoints, failures };
}

async function trial(options: CrashTestOptions, crashAt?: number, calm?: Run): Promise<Trial> {
  const fixture = await options.setup();
  checked(fixtureSchema, fixture, 'result of setup');
  const world = new World(fixture.definition, { ...options, crashAt });
  let run: Run | undefined;
  let message: string | undefined;
  try {
    await world.open();
    const { id } = await world.client.start(fixture.definition.name, options.input as never, options.options);
    run = await play(world, id, { ...options, ...fixture });
    message = (await failedCheck(fixture, run)) ?? brokenPromise(world.history, run, calm);
  } catch (error) {
    if (!(error instanceof Stalled)) throw error;
    message = error.message;
  } finally {
    await world.close();
  }
  if (message === undefined) return { world, run };
  const title = crashAt === undefined ? 'Even with no crash' : 'With one crash';
  return { world, run, failure: { message, story: story(title, retell(world.history), message).message } };
}

/** Helps the run until it has ended, or only a person or an event that nobody gives could advance it. */
async function play(world: World, runId: string, surroundings: Surroundings): Promise<Run> {
  for (;;) {
    await world.rest();
    const run = await world.client.get(runId);
    if (run.finishReason) return run;
    if (run.status === 'running' || run.status === 'queued') {
      if (!world.passTime({ isWorkDue: true })) throw new Stalled('The run is stuck, and waits for nothing.');
      continue;
    }
    const { commits } = world;
    await world.rest(help(world, run, surroundings));
    if (world.commits > commits) continue;
    if (run.requests.some(isUnknownOutcome) || !world.passTime({ isWorkDue: false })) return run;
  }
}

function isUnknownOutcome({ type }: Request): boolean {
  return type === 'unknown_outcome';
}

async function help(world: World, run: Run, surroundings: Surroundings): Promise<void> {
  const { client, commits } = world;
  try {
    for (const request of run.requests) {
      const approval = isUnknownOutcome(request) ? undefined : ({ type: 'approve' } as const);
      const reply = surroundings.respond ? await surroundings.respond(request) : approval;
      if (reply) await client.respond(run.id, request.id, reply);
      // The reply may have closed the other requests.
      if (world.commits > commits) return;
    }
    await surroundings.drive?.(client, run);
  } catch (error) {
    // A crash can leave the run where the scenario did not expect it, such as on an unknown outcome.
    const isRefusal = error instanceof DetentError && error.code === 'conflict';
    if (!isRefusal) throw new Stalled(`respond or drive threw: ${messageOf(error)}`);
    world.history.push({ type: 'refused', message: error.message });
  }
}

async function failedCheck(fixture: Fixture, run: Run): Promise<string | undefined> {
  try {
    return (await fixture.check?.(run)) === false ? 'check gave false.' : undefined;
  } catch (error) {
    return `check failed: ${messageOf(error)}`;
  }
}

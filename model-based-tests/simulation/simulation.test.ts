import { expect, test } from 'vitest';
import { z } from 'zod';
import { simulate } from './simulate.ts';
import { FAULTS } from './world.ts';

const DEFAULT_SEEDS = 60;
/** Any change to the code deals the seeds anew, and the rarest outcome is met in about one of fifty. */
const SPARE_SEEDS = 400;
const count = z.coerce.number().int().positive().optional();
const { SIMULATION_SEED: first, SIMULATION_SEEDS: howMany } = z
  .object({ SIMULATION_SEED: count, SIMULATION_SEEDS: count })
  .parse(process.env);

/** If no seed gets to these, the checks have had nothing to check. */
const OUTCOMES = [
  'run completed',
  'run cancelled',
  'call succeeded',
  'call blocked',
  'call unknown',
  'repeated safely',
  'reconciled as applied',
  'reconciled as not_applied',
  'request approved',
  'request rejected',
  'request expired',
  'request resolved',
  'request settled',
  'posted again after it was taken',
  'result before the suspension',
  'result in time',
  'result after the call had ended',
  'onCancel called',
  'call denied',
  'child completed',
  'child cancelled',
  'grandchild completed',
  'grandchild cancelled',
  'answered through an ancestor',
  'waited for a call, holding nothing',
  'waited for a child, holding nothing',
  'waited for an event, holding nothing',
  'waited for a timer, holding nothing',
  'workflow completed',
  'workflow cancelled',
  'workflow left a call',
  'workflow went on after a lost result',
];

const seeds = Array.from({ length: howMany ?? (first ? 1 : DEFAULT_SEEDS) }, (_, at) => (first ?? 1) + at);

test(
  `the promises hold, and every run ends, for ${seeds.length} seeds`,
  { timeout: 600_000 + seeds.length * 5000 },
  async () => {
    const seen = new Set<string>();
    const failures: string[] = [];
    const unseen = () => [...FAULTS, ...OUTCOMES].filter((each) => !seen.has(each));
    async function play(seed: number) {
      const world = await simulate(seed);
      for (const each of world.seen) seen.add(each);
      failures.push(...world.broken.map((broken) => `SIMULATION_SEED=${seed}: ${broken}`));
      if (seeds.length === 1) process.stdout.write(`${world.story.join('\n')}\n`);
    }
    for (const seed of seeds) await play(seed);
    const mustSeeAll = seeds.length >= DEFAULT_SEEDS;
    for (let more = 1; mustSeeAll && more <= SPARE_SEEDS; more++) {
      if (failures.length > 0 || unseen().length === 0) break;
      await play(seeds.at(-1)! + more);
    }

    expect(failures).toEqual([]);
    if (mustSeeAll) expect(unseen()).toEqual([]);
  },
);

test('a seed tells the same story every time, and another seed another', async () => {
  const storyOf = async (seed: number) => (await simulate(seed)).story;
  const stories = [await storyOf(1), await storyOf(2), await storyOf(3)];

  // At once, so that the process's own scheduling differs from the first time.
  expect(await Promise.all([1, 2, 3].map(storyOf))).toEqual(stories);
  expect(stories[0]).not.toEqual(stories[1]);
});

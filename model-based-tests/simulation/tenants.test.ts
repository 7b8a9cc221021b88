import { expect, test } from 'vitest';
import { simulateTenants } from './tenants.ts';

const SEEDS = Number(process.env.TENANT_SEEDS ?? 4);

test(
  `one tenant's flood and crashes neither fail nor starve other runs, for ${SEEDS} seeds`,
  { timeout: 60_000 + SEEDS * 10_000 },
  async () => {
    const seen = new Set<string>();
    const failures: string[] = [];
    for (let seed = 1; seed <= SEEDS; seed++) {
      const world = await simulateTenants(seed);
      for (const each of world.seen) seen.add(each);
      failures.push(...world.broken.map((broken) => `Seed ${seed}: ${broken}`));
    }

    expect(failures).toEqual([]);
    expect([...seen]).toEqual(expect.arrayContaining(['passed a flood', 'fatal-model-call', 'fatal-tool']));
  },
);

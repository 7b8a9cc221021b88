import type { Contender, Setup } from '../workload.ts';
import type { Variant } from './detent.ts';

type Open = (setup: Setup, watched?: boolean) => Promise<Contender>;

const detent =
  (variant: Variant): Open =>
  async (setup, watched) =>
    (await import('./detent.ts')).detent(setup, { ...variant, watched });

/** That release's own contender, from the code that git has of it. */
const released =
  (variant: Variant): Open =>
  async (setup, watched) => {
    const folder = (await import('../../test/compatibility/release.ts')).findRelease();
    return (await import(`${folder}/bench/contenders/detent.ts`)).detent(setup, { ...variant, watched });
  };

/** Each is imported only in the process that measures it. */
export const CONTENDERS = {
  'Floor, SQLite': async (setup) => (await import('./floor.ts')).floor(setup, 'sqlite'),
  'Floor, Redis': async (setup) => (await import('./floor.ts')).floor(setup, 'redis'),
  'AI SDK, nothing stored': async () => (await import('./ai-sdk.ts')).aiSdk(),
  'Detent, SQLite': detent({ store: 'sqlite' }),
  'Detent, Redis': detent({ store: 'redis' }),
  'Detent, SQLite, synced write': detent({ store: 'sqlite', writes: true }),
  'Detent, Redis, synced write': detent({ store: 'redis', writes: true }),
  'LangGraph, SQLite': async (setup) => (await import('./langgraph.ts')).langgraph(setup),
  'pi-durable, SQLite': async (setup) => (await import('./pi-durable.ts')).piDurable(setup),
  'DBOS, PostgreSQL, synced': async (setup) => (await import('./dbos.ts')).dbos(setup),
  'Detent, SQLite, compacting': detent({ store: 'sqlite', compacts: true }),
  'Detent, Redis, compacting': detent({ store: 'redis', compacts: true }),
  'Last release, SQLite': released({ store: 'sqlite' }),
  'Last release, Redis': released({ store: 'redis' }),
} satisfies Record<string, Open>;

export type Name = keyof typeof CONTENDERS;

import { assign, setup } from 'xstate';

export type FiberEvent =
  /** Every service that the plugin needs is there. */
  | { type: 'ready' }
  | { type: 'loaded' }
  /** Set-up threw, ran out of time or was stopped, and what it had done is undone. */
  | { type: 'fail'; error: string }
  | { type: 'unload' }
  | { type: 'cleanedUp' };

/** One life of one plugin. Nothing leads back: a reload makes a new fiber. */
export const fiber = setup({
  types: { context: {} as { error?: string }, events: {} as FiberEvent },
  actions: {
    keepError: assign(({ event }) => (event.type === 'fail' ? { error: event.error } : {})),
  },
}).createMachine({
  id: 'fiber',
  initial: 'PENDING',
  context: {},
  states: {
    PENDING: { on: { ready: 'LOADING', unload: 'UNLOADING' } },
    LOADING: { on: { loaded: 'ACTIVE', fail: { target: 'FAILED', actions: 'keepError' } } },
    ACTIVE: { on: { unload: 'UNLOADING' } },
    UNLOADING: { on: { cleanedUp: 'DISPOSED' } },
    FAILED: { type: 'final' },
    DISPOSED: { type: 'final' },
  },
});

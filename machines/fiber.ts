import { assign, setup } from 'xstate';

export type FiberEvent =
  /** Every service that the plugin needs is there. */
  | { type: 'ready' }
  | { type: 'loaded' }
  /** Set-up threw, ran out of time or was stopped, and what it had done is undone. */
  | { type: 'fail'; error: string }
  /** What the plugin's tools call, such as an MCP server, is out of reach. With no error, it is back. */
  | { type: 'health'; error: string | undefined }
  | { type: 'unload' }
  | { type: 'cleanedUp' };

/** One life of one plugin. Nothing leads back: a reload makes a new fiber. */
export const fiber = setup({
  types: { context: {} as { error?: string }, events: {} as FiberEvent },
  actions: {
    keepError: assign(({ event }) => ('error' in event ? { error: event.error } : {})),
    clearError: assign({ error: undefined }),
  },
}).createMachine({
  id: 'fiber',
  initial: 'PENDING',
  context: {},
  states: {
    PENDING: { on: { ready: 'LOADING', unload: 'UNLOADING' } },
    LOADING: {
      on: {
        health: { actions: 'keepError' },
        loaded: 'ACTIVE',
        fail: { target: 'FAILED', actions: 'keepError' },
      },
    },
    ACTIVE: {
      on: { health: { actions: 'keepError' }, unload: { target: 'UNLOADING', actions: 'clearError' } },
    },
    UNLOADING: { on: { cleanedUp: 'DISPOSED' } },
    FAILED: { type: 'final' },
    DISPOSED: { type: 'final' },
  },
});

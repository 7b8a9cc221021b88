// Machines as XState's users write them. None of them knows of Detent.
import {
  and,
  assign,
  cancel,
  createMachine,
  emit,
  enqueueActions,
  forwardTo,
  fromTransition,
  log,
  not,
  raise,
  sendParent,
  sendTo,
  setup,
  spawnChild,
  stateIn,
  stopChild,
} from 'xstate';
import type { Scenario } from './lockstep.ts';

const MINUTE = 60_000;
const DAY = 24 * 60 * MINUTE;
const send = (type: string, fields = {}) => ({ send: { type, ...fields } });
const wait = (waitMs: number) => ({ waitMs });
const finish = (label: string) => ({ finish: label });
const fail = (label: string) => ({ finish: label, fails: true });
const note = (text: string) => assign({ notes: ({ context }) => [...context.notes, text] });
const notes = { context: { notes: [] }, output: ({ context }) => context.notes };
const final = { type: 'final' } as const;

export const scenarios: Record<string, Scenario & { output: unknown }> = {
  'guards with parameters, and eventless transitions': {
    machine: () =>
      setup({
        guards: {
          isOver: ({ context }, { usd }) => context.usd > usd,
          isTrusted: ({ context }) => context.isTrusted,
          needsReview: and([{ type: 'isOver', params: { usd: 100 } }, not('isTrusted')]),
        },
      }).createMachine({
        context: ({ input }) => input,
        initial: 'routing',
        states: {
          routing: { always: [{ guard: 'needsReview', target: 'review' }, { target: 'paid' }] },
          review: {
            on: { lower: { target: 'routing', actions: assign({ usd: ({ event }) => event.usd }) } },
          },
          paid: final,
        },
        output: ({ context }) => context.usd,
      }),
    input: { usd: 500, isTrusted: false },
    script: [send('lower', { usd: 200 }), send('unheard'), send('lower', { usd: 80 })],
    output: 80,
  },

  'retries with a computed back-off': {
    machine: (world) =>
      setup({
        actors: { fetch: world.actor('fetch', ({ attempt }) => ({ attempt })) },
        delays: { backOff: ({ context }) => 1000 * 2 ** context.attempt },
      }).createMachine({
        context: { attempt: 0, errors: [], result: undefined },
        initial: 'fetching',
        states: {
          fetching: {
            invoke: {
              src: 'fetch',
              input: ({ context }) => ({ attempt: context.attempt }),
              onDone: { target: 'fetched', actions: assign({ result: ({ event }) => event.output }) },
              onError: {
                target: 'waiting',
                actions: assign(({ context, event: { error } }) => ({
                  attempt: context.attempt + 1,
                  errors: [...context.errors, `${error.name} ${error.status} ${error.message}`],
                })),
              },
            },
          },
          waiting: { after: { backOff: 'fetching' } },
          fetched: final,
        },
        output: ({ context }) => [context.result, context.errors.at(-1)],
      }),
    script: [fail('fetch'), wait(1999), wait(1), fail('fetch'), wait(4000), finish('fetch')],
    output: [{ attempt: 2 }, 'Error 503 fetch failed'],
  },

  'a call that loses a race with a timer': {
    machine: (world) =>
      setup({ actors: { slow: world.actor('slow'), fallback: world.actor('fallback') } }).createMachine({
        ...notes,
        initial: 'asking',
        states: {
          asking: { invoke: { src: 'slow', onDone: 'answered' }, after: { 5000: 'fallingBack' } },
          fallingBack: { entry: note('fell back'), invoke: { src: 'fallback', onDone: 'answered' } },
          answered: final,
        },
      }),
    script: [wait(6000), finish('fallback')],
    output: ['fell back'],
  },

  'parallel regions that join': {
    machine: (world) => {
      const region = (src: string) => ({
        initial: 'working',
        states: {
          working: { invoke: { src, onDone: { target: 'ready', actions: note(src) } } },
          ready: final,
        },
      });
      return setup({ actors: { flight: world.actor('flight'), hotel: world.actor('hotel') } }).createMachine({
        ...notes,
        initial: 'booking',
        states: {
          booking: {
            type: 'parallel',
            states: {
              flight: region('flight'),
              hotel: region('hotel'),
              consent: {
                initial: 'asked',
                states: {
                  asked: {
                    on: { agree: { guard: stateIn({ booking: { hotel: 'ready' } }), target: 'given' } },
                  },
                  given: final,
                },
              },
            },
            onDone: 'booked',
          },
          booked: final,
        },
      });
    },
    script: [send('agree'), finish('hotel'), send('agree'), finish('flight')],
    output: ['hotel', 'flight'],
  },

  'shallow and deep history, in a machine whose id has a dot': {
    machine: () =>
      createMachine({
        ...notes,
        id: 'wizard.v2',
        initial: 'form',
        states: {
          form: {
            initial: 'name',
            on: { help: 'help', submit: 'sent' },
            states: {
              name: { on: { next: 'address' } },
              address: {
                initial: 'street',
                states: {
                  street: { entry: note('street'), on: { next: 'city' } },
                  city: { entry: note('city') },
                },
              },
              shallow: { type: 'history' },
              deep: { type: 'history', history: 'deep' },
            },
          },
          help: { on: { back: 'form.deep', restart: 'form.shallow' } },
          sent: final,
        },
      }),
    script: ['next', 'next', 'help', 'back', 'help', 'restart', 'submit'].map((type) => send(type)),
    output: ['street', 'city', 'city', 'street'],
  },

  'a debounce, by a delayed raise that is cancelled': {
    machine: (world) =>
      setup({ actors: { save: world.actor('save', (text) => text.toUpperCase()) } }).createMachine({
        context: { text: '' },
        initial: 'editing',
        states: {
          editing: {
            on: {
              type: {
                actions: [
                  assign({ text: ({ context, event }) => context.text + event.key }),
                  cancel('debounce'),
                  raise({ type: 'flush' }, { id: 'debounce', delay: 300 }),
                ],
              },
              flush: 'saving',
            },
          },
          saving: {
            invoke: {
              src: 'save',
              input: ({ context }) => context.text,
              onDone: { target: 'saved', actions: assign({ text: ({ event }) => event.output }) },
            },
          },
          saved: final,
        },
        output: ({ context }) => context.text,
      }),
    script: [
      send('type', { key: 'o' }),
      wait(200),
      send('type', { key: 'k' }),
      wait(200),
      wait(100),
      finish('save'),
    ],
    output: 'OK',
  },

  'an invoked child machine with its own call and timer': {
    machine: (world) => {
      const courier = setup({
        actors: { book: world.actor('book', ({ parcel }) => `${parcel}-1`) },
      }).createMachine({
        context: ({ input }) => input,
        initial: 'booking',
        states: {
          booking: {
            invoke: {
              src: 'book',
              input: ({ context }) => context,
              onDone: { target: 'driving', actions: assign({ label: ({ event }) => event.output }) },
            },
          },
          driving: { entry: sendParent({ type: 'left' }), on: { signed: 'leaving' } },
          leaving: { after: { [MINUTE]: 'gone' } },
          gone: final,
        },
        output: ({ context }) => context.label,
      });
      return setup({ actors: { courier } }).createMachine({
        ...notes,
        initial: 'shipping',
        states: {
          shipping: {
            invoke: {
              id: 'courier',
              src: 'courier',
              input: { parcel: 'p7' },
              onDone: {
                target: 'delivered',
                actions: assign({ notes: ({ context, event }) => [...context.notes, event.output] }),
              },
            },
            on: { left: { actions: note('left') }, signed: { actions: forwardTo('courier') } },
          },
          delivered: final,
        },
      });
    },
    script: [finish('book'), send('signed'), wait(MINUTE)],
    output: ['left', 'p7-1'],
  },

  'workers spawned without ids, which report to a reference to their parent': {
    machine: (world) => {
      const worker = setup({
        actors: { resize: world.actor('resize', (file) => `small ${file}`) },
      }).createMachine({
        context: ({ input }) => input,
        initial: 'working',
        states: {
          working: {
            invoke: {
              src: 'resize',
              input: ({ context }) => context.file,
              onDone: {
                target: 'done',
                actions: sendTo(
                  ({ context }) => context.parent,
                  ({ event }) => ({ type: 'resized', file: event.output }),
                ),
              },
            },
          },
          done: final,
        },
      });
      return setup({ actors: { worker } }).createMachine({
        context: { workers: [], files: [] },
        initial: 'open',
        states: {
          open: {
            always: { guard: ({ context }) => context.files.length === 3, target: 'closed' },
            on: {
              add: {
                actions: assign({
                  workers: ({ context, event, spawn, self }) => [
                    ...context.workers,
                    spawn('worker', { input: { file: event.file, parent: self } }),
                  ],
                }),
              },
              resized: { actions: assign({ files: ({ context, event }) => [...context.files, event.file] }) },
            },
          },
          closed: final,
        },
        output: ({ context }) => [context.files, context.workers[0].getSnapshot().value],
      });
    },
    script: [
      ...['a', 'b'].map((file) => send('add', { file })),
      finish('resize "b"'),
      send('add', { file: 'c' }),
      finish('resize "a"'),
      finish('resize "c"'),
    ],
    output: [['small b', 'small a', 'small c'], 'done'],
  },

  'promises spawned in a loop, one of them stopped': {
    machine: (world) =>
      setup({ actors: { quote: world.actor('quote', (vendor) => vendor.length) } }).createMachine({
        context: ({ input }) => ({ vendors: input, quotes: {} }),
        initial: 'collecting',
        states: {
          collecting: {
            entry: enqueueActions(({ context, enqueue }) => {
              for (const id of context.vendors) enqueue.spawnChild('quote', { id, input: id });
            }),
            on: {
              drop: { actions: stopChild(({ event }) => event.vendor) },
              'xstate.done.actor.*': {
                actions: assign({
                  quotes: ({ context, event }) => ({ ...context.quotes, [event.actorId]: event.output }),
                }),
              },
            },
            after: { [MINUTE]: 'closed' },
          },
          closed: final,
        },
        output: ({ context }) => context.quotes,
      }),
    input: ['acme', 'globex', 'initech', 'umbrella'],
    script: [
      finish('quote "globex"'),
      send('drop', { vendor: 'acme' }),
      finish('quote "initech"'),
      wait(MINUTE),
    ],
    output: { globex: 6, initech: 7 },
  },

  'actors written inline': {
    machine: (world) => {
      const pause = createMachine({
        initial: 'checking',
        states: { checking: { invoke: { src: world.actor('check'), onDone: 'over' } }, over: final },
      });
      return createMachine({
        ...notes,
        initial: 'first',
        states: {
          first: {
            entry: spawnChild(world.actor('audit'), { id: 'audit' }),
            invoke: [{ src: world.actor('left') }, { src: world.actor('right'), onDone: 'second' }],
          },
          second: { invoke: { src: pause, onDone: 'third' } },
          third: { on: { 'xstate.done.actor.audit': { target: 'last', actions: note('audited') } } },
          last: final,
        },
      });
    },
    script: [finish('right'), finish('check'), finish('audit')],
    output: ['audited'],
  },

  'siblings that find each other by systemId, with a delayed sendTo': {
    machine: () => {
      const bell = createMachine({
        on: { ring: { actions: sendParent(({ event }) => ({ type: 'rang', by: event.by })) } },
      });
      const ring = (by: string, delay: number) =>
        sendTo(({ system }) => system.get('bell'), { type: 'ring', by }, { id: by, delay });
      const visitor = createMachine({
        on: {
          arrive: { actions: [ring('late', 900), ring('never', 600), ring('early', 300)] },
          think: { actions: cancel('never') },
        },
      });
      return setup({ actors: { bell, visitor } }).createMachine({
        ...notes,
        invoke: [
          { src: 'bell', systemId: 'bell' },
          { src: 'visitor', id: 'visitor' },
        ],
        initial: 'home',
        states: {
          home: {
            on: {
              '*': { actions: forwardTo('visitor') },
              rang: { actions: assign({ notes: ({ context, event }) => [...context.notes, event.by] }) },
              leave: 'out',
            },
          },
          out: final,
        },
      });
    },
    script: [send('arrive'), wait(400), send('think'), wait(1000), send('leave')],
    output: ['early', 'late'],
  },

  'a reducer that is watched with onSnapshot': {
    machine: () =>
      setup({ actors: { total: fromTransition((sum, event) => sum + (event.usd ?? 0), 0) } }).createMachine({
        context: { seen: [] },
        initial: 'counting',
        states: {
          counting: {
            invoke: {
              id: 'total',
              src: 'total',
              onSnapshot: [
                { guard: ({ event }) => event.snapshot.context >= 10, target: 'full' },
                {
                  actions: assign({
                    seen: ({ context, event }) => [...context.seen, event.snapshot.context],
                  }),
                },
              ],
            },
            on: { add: { actions: forwardTo('total') } },
          },
          full: final,
        },
        output: ({ context }) => context.seen,
      }),
    script: [3, 4, 5].map((usd) => send('add', { usd })),
    output: [0, 3, 7],
  },

  'dates in the context, in a call and in a delay': {
    machine: (world) =>
      setup({
        actors: {
          renew: world.actor('renew', ({ from }) => ({ until: new Date(from.getTime() + 2 * DAY) })),
        },
        delays: { term: ({ context }) => context.until - context.from },
      }).createMachine({
        context: ({ input }) => ({ from: new Date(input), until: undefined, $date: 'a key of its own' }),
        initial: 'renewing',
        states: {
          renewing: {
            invoke: {
              src: 'renew',
              input: ({ context }) => ({ from: context.from }),
              onDone: { target: 'active', actions: assign(({ event }) => event.output) },
            },
          },
          active: { after: { term: 'lapsed' } },
          lapsed: final,
        },
        output: ({ context }) => [context.until.getUTCDate(), context.$date],
      }),
    input: '2030-01-05T00:00:00Z',
    script: [finish('renew'), wait(2 * DAY - 1), wait(1)],
    output: [7, 'a key of its own'],
  },

  'a saga that undoes its steps': {
    machine: (world) => {
      const step = (src: string, onDone: string, onError?: string) => ({
        entry: note(src),
        invoke: { src, onDone, onError },
      });
      const names = ['reserve', 'charge', 'ship', 'refund', 'release'];
      return setup({
        actors: Object.fromEntries(names.map((name) => [name, world.actor(name)])),
      }).createMachine({
        ...notes,
        initial: 'forward',
        states: {
          forward: {
            initial: 'reserving',
            states: {
              reserving: step('reserve', 'charging'),
              charging: step('charge', 'shipping', '#releasing'),
              shipping: step('ship', 'shipped', '#refunding'),
              shipped: final,
            },
            onDone: 'over',
          },
          refunding: { id: 'refunding', ...step('refund', 'releasing') },
          releasing: { id: 'releasing', ...step('release', 'over') },
          over: final,
        },
      });
    },
    script: [finish('reserve'), finish('charge'), fail('ship'), finish('refund'), finish('release')],
    output: ['reserve', 'charge', 'ship', 'refund', 'release'],
  },

  'a child machine that throws, which its parent handles': {
    machine: () => {
      const parser = createMachine({ on: { parse: { actions: ({ event }) => JSON.parse(event.text) } } });
      return setup({ actors: { parser } }).createMachine({
        context: { error: undefined },
        initial: 'parsing',
        states: {
          parsing: {
            invoke: {
              id: 'parser',
              src: 'parser',
              onError: { target: 'broken', actions: assign({ error: ({ event }) => event.error.name }) },
            },
            on: { parse: { actions: forwardTo('parser') } },
          },
          broken: { on: { close: 'closed' } },
          closed: final,
        },
        output: ({ context }) => context.error,
      });
    },
    script: [send('parse', { text: '1' }), send('parse', { text: '{' }), send('close')],
    output: 'SyntaxError',
  },

  'reminders that repeat under one overall deadline': {
    machine: () =>
      createMachine({
        ...notes,
        initial: 'open',
        states: {
          open: {
            after: { [7 * DAY]: 'expired' },
            initial: 'quiet',
            states: {
              quiet: {
                after: { [2 * DAY]: { target: 'quiet', reenter: true, actions: note('reminded') } },
                on: { snooze: { target: 'quiet', reenter: true }, look: { target: 'quiet' } },
              },
            },
          },
          expired: final,
        },
      }),
    script: [wait(DAY), send('look'), wait(2 * DAY), send('snooze'), wait(10 * DAY)],
    output: ['reminded', 'reminded'],
  },

  'raised events, a timer with no delay, emit and log': {
    machine: () =>
      createMachine({
        ...notes,
        initial: 'idle',
        states: {
          idle: {
            on: {
              'order.*': { target: 'busy', actions: [raise({ type: 'first' }), raise({ type: 'second' })] },
            },
          },
          busy: {
            entry: [log('busy'), emit({ type: 'busy' })],
            on: { first: { actions: note('first') }, second: { actions: note('second') } },
            after: { 0: { target: 'over', actions: note('then') } },
          },
          over: final,
        },
      }),
    script: [send('order.placed')],
    output: ['first', 'second', 'then'],
  },

  'a machine that ends as it starts': {
    machine: () => createMachine({ initial: 'over', states: { over: final }, output: { ok: true } }),
    script: [],
    output: { ok: true },
  },
};

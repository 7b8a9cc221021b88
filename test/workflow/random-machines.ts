// Random statecharts: nested and parallel states, history, guards, timers, delayed events, calls and child machines.
import * as fc from 'fast-check';
import { assign, cancel, forwardTo, raise, sendParent, setup } from 'xstate';
import type { Move, Scenario, World } from './lockstep.ts';

const EVENTS = ['a', 'b', 'c', 'd'];

/** The order of the notes shows the order of the actions. */
const note = (text: string) =>
  assign(({ context }) => ({ count: context.count + 1, notes: [...context.notes.slice(-30), text] }));

/** `dice` decides everything, so the same dice give the same machine in two worlds. */
function machineFrom(dice: number[], world: World) {
  let cursor = 0;
  const roll = (sides: number) => (dice[cursor % dice.length] + Math.floor(cursor++ / dice.length)) % sides;
  const pick = (items) => items[roll(items.length)];

  function build(name: string, isChild: boolean) {
    const nodes = [];
    const actors = {};
    function grow(id: string, depth: number, isRegion = false) {
      const node = { id, entry: [note(`+${id}`)], exit: [note(`-${id}`)] };
      nodes.push(node);
      if (depth === 0 || isRegion || (depth < 3 && roll(3) === 0)) {
        const isParallel = !isRegion && roll(3) === 0;
        const keys = ['x', 'y', 'z'].slice(0, isParallel ? 2 : 2 + roll(2));
        node.states = Object.fromEntries(keys.map((key) => [key, grow(id + key, depth + 1, isParallel)]));
        Object.assign(node, isParallel ? { type: 'parallel' } : { initial: 'x' });
        const extras = isParallel
          ? []
          : [{ type: 'final' }, { type: 'history', history: pick(['shallow', 'deep']) }];
        for (const extra of extras.filter(() => roll(2) === 0)) {
          nodes.push((node.states[extra.type] = { ...extra, id: id + extra.type }));
        }
      }
      return node;
    }
    const root = grow(name, 0);

    const transition = (label: string, limit?: number) => {
      const modulus = 2 + roll(3);
      const guard = ({ context }) => context.count % modulus !== 0 && context.count < (limit ?? Infinity);
      return {
        target: roll(5) === 0 ? undefined : `#${pick(nodes.slice(1)).id}`,
        reenter: roll(3) === 0,
        guard: limit || roll(3) === 0 ? guard : undefined,
        actions: [note(label), ...(roll(3) === 0 ? [sideEffect()] : [])],
      };
    };
    const sideEffect = () =>
      pick([
        raise({ type: pick(EVENTS) }, { id: pick(['t', 'u']), delay: 100 * (1 + roll(5)) }),
        cancel(pick(['t', 'u'])),
        isChild ? sendParent({ type: 'up' }) : raise({ type: 'up' }, { delay: 50 }),
      ]);

    for (const node of nodes.slice(1).filter(({ type }) => type !== 'final' && type !== 'history')) {
      const { id } = node;
      const types = [...EVENTS, 'up'].filter(() => roll(3) === 0);
      node.on = Object.fromEntries(types.map((type) => [type, transition(`${id} ${type}`)]));
      if (roll(3) === 0) node.after = { [100 * (1 + roll(6))]: transition(`${id} after`) };
      // Each transition adds to the count, so the limit ends any loop.
      if (roll(8) === 0) node.always = transition(`${id} always`, 60);
      if (node.states && roll(2) === 0) node.onDone = transition(`${id} done`, 200);
      if (roll(3) > 0) continue;
      const isMachine = !isChild && roll(3) === 0;
      actors[id] = isMachine ? build(`${id}_`, true) : world.actor(id);
      node.invoke = {
        id,
        src: id,
        input: ({ context }) => context.count,
        onDone: transition(`${id} output`, 400),
        onError: isMachine || roll(8) > 0 ? { ...transition(`${id} error`), guard: undefined } : undefined,
      };
      if (isMachine) node.on[pick(EVENTS)] = { actions: forwardTo(id) };
    }
    return setup({ actors }).createMachine({
      ...root,
      context: { count: 0, notes: [] },
      output: ({ context }) => context,
    });
  }
  return build('m', false);
}

const move: fc.Arbitrary<Move> = fc.oneof(
  { weight: 3, arbitrary: fc.constantFrom(...EVENTS).map((type) => ({ send: { type } })) },
  fc.record({ waitMs: fc.integer({ min: 1, max: 700 }) }),
  fc.record({ finish: fc.nat(5), fails: fc.boolean() }),
);

export const randomScenarios: fc.Arbitrary<Scenario> = fc
  .record({
    dice: fc.noShrink(fc.noBias(fc.array(fc.nat(839), { minLength: 300, maxLength: 300 }))),
    script: fc.array(move, { minLength: 8, maxLength: 25 }),
  })
  .map(({ dice, script }) => ({ machine: (world: World) => machineFrom(dice, world), script }));

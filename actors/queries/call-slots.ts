import type { Move } from '../api/diagnostics.ts';
import type { FrozenCall } from '../journal/entries.ts';

/**
 * Names the calls in a stored trace, which knows them only by slot, such as `loop/call.0`. Valid calls get their
 * actors in the order in which they were frozen, and a slot is used again once its call has ended.
 */
export class CallSlots {
  readonly #unborn: NonNullable<Move['call']>[] = [];
  readonly #held = new Map<string, Move['call']>();

  expect(calls: readonly FrozenCall[]): void {
    for (const { id, tool, digest } of calls) if (digest) this.#unborn.push({ id, tool });
  }

  named(move: Move): Move {
    if (move.machine !== 'toolCall') return move;
    if (move.state === 'idle.frozen') this.#held.set(move.actor, this.#unborn.shift());
    const call = this.#held.get(move.actor);
    return call ? { ...move, call } : move;
  }
}

// Reads a history, and finds the first promise that it breaks. It knows no state of any machine.
import { messageOf } from '../../guardrails/errors.ts';
import type { Played, Rest, Sighting } from '../runtime/history.ts';
import type { Scenario } from '../tree/scenarios.ts';
import { sentenceOf, SESSION } from '../tree/vocabulary.ts';
import type { Budget } from './calls.ts';
import { demand } from './demand.ts';
import { checkFamily } from './family.ts';
import { ExpectedSession } from './session.ts';

/** P11: the same result again is acknowledged, a different one is a conflict, and neither changes anything. */
function checkRepeat({ move, hasLanded, isAcknowledged, refusal }: Played): void {
  if (move.type !== 'finishesAgain' && move.type !== 'contradicts') return;
  demand(!hasLanded, `P11: ${sentenceOf(move)}, and changes the session.`);
  const verdict = isAcknowledged ? 'acknowledged' : refusal;
  const expected = move.type === 'contradicts' ? 'conflict' : 'acknowledged';
  demand(verdict === expected, `P11: ${sentenceOf(move)}, and the verdict is ${verdict}.`);
}

/** P12: only a session with an effect in flight has a lease, or a place in memory. */
function checkHeld({ leases, inMemory, isWorking, isWriting }: Rest): void {
  for (const id of leases)
    demand(isWorking[id === SESSION ? 'parent' : 'child'], 'P12: a session that waits keeps its lease.');
  demand(inMemory <= leases.length + Number(isWriting), 'P12: a session that waits is still in memory.');
}

class Oracle {
  readonly #budget: Budget;
  readonly #root: ExpectedSession;
  #played: Played | undefined;
  #hasThawed = false;

  constructor(scenario: Scenario) {
    this.#budget = { cap: scenario.budget, reserved: 0 };
    this.#root = new ExpectedSession(scenario, this.#budget);
  }

  see(sighting: Sighting): void {
    const inChild = sighting.type === 'move' ? sighting.move.inChild : sighting.inChild;
    (inChild ? this.#root.child : this.#root)?.see(sighting);
    switch (sighting.type) {
      case 'move':
        this.#played = sighting;
        return checkRepeat(sighting);
      case 'died':
        if (!this.#played?.isAcknowledged) return;
        return demand(
          this.#played.hasLanded,
          `P4: it was acknowledged that ${sentenceOf(this.#played.move)}, and lost.`,
        );
      case 'thawed':
        this.#hasThawed = true;
        return;
      case 'outspent':
        this.#budget.reserved = this.#budget.cap;
        return;
      case 'logged':
        throw new Error(`The runtime complained: ${sighting.message}`);
      case 'at rest':
        return this.#onRest(sighting);
      default:
    }
  }

  #onRest(rest: Rest): void {
    const { runs, inbox, budgetUsed } = rest;
    const { reserved } = this.#budget;
    demand(
      this.#hasThawed || budgetUsed === reserved,
      `P8: the budget counts ${budgetUsed} calls, not ${reserved}.`,
    );
    checkHeld(rest);
    for (const child of runs) {
      const parent = runs.find(({ id }) => id === child.parent?.runId);
      if (parent) checkFamily(parent, child, inbox);
    }
  }
}

/** `seen` is how much of the history it took to break the promise. */
export function judge(
  scenario: Scenario,
  history: Sighting[],
): { problem: string; seen: number } | undefined {
  const oracle = new Oracle(scenario);
  for (const [at, sighting] of history.entries()) {
    try {
      oracle.see(sighting);
    } catch (error) {
      return { problem: messageOf(error), seen: at + 1 };
    }
  }
  return undefined;
}

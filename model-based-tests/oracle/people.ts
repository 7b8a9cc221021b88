// P15: whose approval of a call that needs two people counts.
import type { StoredEvent } from '../../actors/api/events.ts';
import type { Played } from '../runtime/history.ts';
import { ESCALATE_MS, isEligible, PEOPLE, sentenceOf } from '../tree/vocabulary.ts';
import { demand } from './demand.ts';

export class ExpectedQuorum {
  /** Everyone who has approved the present arguments, eligible or not. */
  #approvers = new Set<string>();
  #isEdited = false;
  #isEscalated = false;

  onMove({ move, isAcknowledged, refusal, hasLanded }: Played): void {
    const { name } = PEOPLE[move.type] ?? {};
    if (name === undefined || move.type === 'reject') return;
    demand(!isAcknowledged || isEligible(name, true), `P15: ${sentenceOf(move)}, and is not refused.`);
    const isFair = refusal !== 'forbidden' || !isEligible(name, this.#isEscalated);
    demand(isFair, `P15: ${sentenceOf(move)}, and is refused.`);
    if (!hasLanded) return;
    if (move.type === 'secondAmends' && !this.#isEdited) {
      this.#approvers.clear();
      this.#isEdited = true;
      this.#isEscalated = false;
    }
    this.#approvers.add(name);
  }

  onEscalated({
    at,
    request,
  }: Extract<StoredEvent, { type: 'request.approved' | 'request.escalated' }>): void {
    const waitedMs = Date.parse(at) - Date.parse(request.createdAt);
    demand(waitedMs >= ESCALATE_MS, `P15: the request escalated after only ${waitedMs} ms.`);
    this.#isEscalated = true;
  }

  onIntent(): void {
    const counted = [...this.#approvers].filter((name) => isEligible(name, this.#isEscalated));
    demand(counted.length >= 2, `P15: wire was dispatched, and only [${counted.join()}] had approved it.`);
  }
}

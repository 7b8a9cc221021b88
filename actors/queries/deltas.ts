import type { DeltaEvent } from '../api/events.ts';
import type { Run } from '../api/shapes.ts';
import type { Services } from '../runs/services.ts';
import { topic } from '../stores/topics.ts';
import type { Watch } from '../kernel/watch.ts';

/** A reader that falls further behind misses deltas, and gets the whole text with the message. */
const MAX_WAITING = 2000;

/** A piece can still be on its way when a reader is given the reply so far, which bears its last piece's time. */
function isCovered({ at, text, offset }: DeltaEvent, soFar: DeltaEvent | undefined): boolean {
  return soFar !== undefined && at <= soFar.at && soFar.text.startsWith(text, offset);
}

/** The pieces of a streaming reply that one reader has yet to take. */
export class WaitingDeltas {
  #waiting: DeltaEvent[] = [];

  async listen({ liveReplies }: Services, watch: Watch, run: Pick<Run, 'id' | 'sessionId'>): Promise<void> {
    const caughtUp = new Map<DeltaEvent['type'], DeltaEvent>();
    await watch.listen(topic.deltas(run.sessionId), (message) => {
      const delta = message === undefined ? undefined : (JSON.parse(message) as DeltaEvent);
      if (delta?.runId !== run.id || this.#waiting.length >= MAX_WAITING) return;
      if (isCovered(delta, caughtUp.get(delta.type))) return;
      caughtUp.delete(delta.type);
      this.#waiting.push(delta);
      watch.poke();
    });
    // If this process is the one that streams, the reader gets the reply so far in one piece.
    const soFar = [...(liveReplies.get(run.sessionId)?.shown.values() ?? [])].filter(
      (delta) => delta.runId === run.id,
    );
    if (soFar.length > 0) this.#waiting = soFar;
    for (const joined of soFar) caughtUp.set(joined.type, joined);
  }

  takeAll(): DeltaEvent[] {
    return this.#waiting.splice(0);
  }

  takeSentBy(atMs: number): DeltaEvent[] {
    const firstLater = this.#waiting.findIndex((delta) => Date.parse(delta.at) > atMs);
    return firstLater === -1 ? this.takeAll() : this.#waiting.splice(0, firstLater);
  }
}

// The runs of a session, as the turns of one conversation.
import { useRef, useState } from 'preact/hooks';
import type { Message, Run } from '../../../actors/api/shapes.ts';
import { announceChange } from '../api/changes.ts';
import { api } from '../api/client.ts';
import { type Resource, useResource } from '../api/hooks.ts';

const TURNS_A_PAGE = 30;

export interface Session {
  /** The run in the address, whose steps are shown. */
  run: Run;
  /** Oldest first, from the latest back to at least `run`. */
  turns: Run[];
  messages: Map<string, Message[]>;
  /** What the session began with, if it was imported or forked. */
  inherited: Message[];
  hasEarlier: boolean;
}

/** Also gives what loads a further page of earlier turns. */
export function useSession(runId: string): [Resource<Session>, () => void] {
  const wanted = useRef(TURNS_A_PAGE);
  const [cache] = useState({ stamp: '', messages: new Map<string, Message[]>() });

  async function load(): Promise<Session> {
    const run = await api.run(runId);
    const turns: Run[] = [];
    let cursor: string | undefined;
    do {
      const page = await api.runs({ sessionId: run.sessionId, cursor, limit: String(TURNS_A_PAGE) });
      turns.unshift(...page.items.reverse());
      cursor = page.cursor;
    } while (cursor && (turns.length < wanted.current || !turns.some(({ id }) => id === runId)));

    // The messages are the whole session's, so they are read again only when another turn has changed.
    const stamp = JSON.stringify(turns.flatMap(({ id, updatedAt }) => (id === runId ? [] : id + updatedAt)));
    if (stamp !== cache.stamp) {
      cache.messages = Map.groupBy(await api.messages(run.sessionId), (message) => message.runId);
      cache.stamp = stamp;
    }
    const ids = new Set(turns.map(({ id }) => id));
    const inherited = cursor
      ? []
      : [...cache.messages].flatMap(([id, messages]) => (ids.has(id) ? [] : messages));
    return { run, turns, messages: cache.messages, inherited, hasEarlier: cursor !== undefined };
  }

  const session = useResource(load, [runId]);
  function showEarlier(): void {
    wanted.current = (session.value?.turns.length ?? 0) + TURNS_A_PAGE;
    announceChange();
  }
  return [session, showEarlier];
}

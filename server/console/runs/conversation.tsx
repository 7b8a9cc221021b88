import type { JSX } from 'preact';
import { useRef } from 'preact/hooks';
import type { Message, Run } from '../../../actors/api/shapes.ts';
import { RequestCard } from '../inbox/request-card.tsx';
import { type Slot, useSlots } from '../inbox/steady.ts';
import { RunStatus } from '../parts/badges.tsx';
import { counted } from '../parts/format.ts';
import { linkToRun } from '../route.ts';
import { Activity } from './activity.tsx';
import { useFollowing } from './following.ts';
import type { Journal } from './journal.ts';
import { Receipt } from './receipt.tsx';
import { Said } from './said.tsx';
import type { Session } from './session.ts';
import { Blocked, Failed } from './standing.tsx';
import { usageText } from './usage.ts';

interface ConversationProps {
  session: Session;
  journal: Journal;
  callId?: string;
  onEarlier: () => void;
}

/** Every turn of the session. The one in the address is shown step by step. */
export function Conversation({ session, journal, callId, onEarlier }: ConversationProps): JSX.Element {
  const { run, turns, messages, inherited, hasEarlier } = session;
  const scroller = useRef<HTMLDivElement>(null);
  const [isBehind, catchUp] = useFollowing(scroller, turns.at(-1)?.id === run.id && !callId);
  return (
    <div class="scroller-frame">
      <div class="scroller" ref={scroller}>
        <div class="turns">
          {hasEarlier && <button onClick={onEarlier}>Earlier turns</button>}
          {inherited.length > 0 && (
            <section class="turn">
              <p class="divider">From before this session</p>
              {inherited.map((message) => (
                <Said message={message} run={{ agent: run.agent, sessionId: run.sessionId }} />
              ))}
            </section>
          )}
          {turns.map((turn) =>
            turn.id === run.id ? (
              <section key={turn.id} class="turn timeline" aria-current>
                <Activity run={run} journal={journal} callId={callId} />
                {turns.length > 1 && <TurnFoot run={run} isShown />}
              </section>
            ) : (
              <OtherTurn key={turn.id} run={turn} messages={messages.get(turn.id) ?? []} />
            ),
          )}
        </div>
      </div>
      {isBehind && (
        <button class="catch-up" onClick={catchUp}>
          Latest ↓
        </button>
      )}
    </div>
  );
}

function OtherTurn({ run, messages }: { run: Run; messages: Message[] }): JSX.Element {
  const [slots] = useSlots(`requests of ${run.id}`, run.requests);
  const cardOf = (slot: Slot): JSX.Element => (
    <RequestCard key={slot.request.id} {...slot} isPaused={run.status === 'paused'} />
  );
  const opening: Message = {
    runId: run.id,
    at: run.createdAt,
    role: 'user',
    kind: 'request',
    text: run.title,
  };
  return (
    <section class="turn">
      <Said message={messages[0] ?? opening} run={run} />
      {slots.map(cardOf)}
      {messages.slice(1).map((message) => (
        <Said message={message} run={run} />
      ))}
      <Blocked run={run} />
      <Failed run={run} />
      <Receipt run={run} />
      <TurnFoot run={run} />
    </section>
  );
}

function TurnFoot({ run, isShown }: { run: Run; isShown?: boolean }): JSX.Element {
  const { toolCalls } = run.usage;
  return (
    <footer class="facts turn-foot">
      <RunStatus run={run} />
      {toolCalls > 0 && <span>{counted(toolCalls, 'tool call')}</span>}
      <span>{usageText(run.usage)}</span>
      {!isShown && <a href={linkToRun(run.id)}>Show steps</a>}
    </footer>
  );
}

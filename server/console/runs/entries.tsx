import type { JSX } from 'preact';
import type { Run } from '../../../actors/api/shapes.ts';
import { stateText } from '../../wording.ts';
import { clockTime, figure, sentenceCase, words } from '../parts/format.ts';
import { Time } from '../parts/time.tsx';
import { Arguments } from '../parts/values.tsx';
import { CallStep } from './call-step.tsx';
import type { Entry, EventOf } from './journal.ts';
import { Said } from './said.tsx';
import { Step } from './step.tsx';

export function EntryView({
  entry,
  run,
  callId,
}: {
  entry: Entry;
  run: Run;
  callId?: string;
}): JSX.Element | null {
  switch (entry.type) {
    case 'message':
      return <Said message={entry} run={run} />;
    case 'call':
      return <CallStep call={entry} run={run} isSought={entry.callId === callId} />;
    case 'event.received':
      return (
        <Step
          name={entry.deferred ? 'Deferred event' : 'Event'}
          gist={Object(entry.event).type}
          aside={
            <small>
              <Time at={entry.at} format={clockTime} />
            </small>
          }
        >
          <Arguments input={entry.event} />
        </Step>
      );
    case 'state.changed':
      return <p class="moved">→ {stateText(entry.state)}</p>;
    case 'think':
      return <ThinkStep card={entry} />;
    case 'reflect':
      return <ReflectStep card={entry} />;
    default: {
      const note = noteOf(entry);
      return note ? <p class="divider">{note}</p> : null;
    }
  }
}

function noteOf(entry: Entry): string | undefined {
  switch (entry.type) {
    case 'retry':
      if (entry.fallback) return `The model failed, and ${entry.fallback} takes over: ${entry.reason}`;
      return `The model failed, and is asked again at ${clockTime(entry.until)}: ${entry.reason}`;
    case 'compacted':
      return `History compacted from ${figure(entry.tokensBefore)} to ${figure(entry.tokensAfter)} tokens`;
    case 'request.escalated':
      return `The request for ${entry.request.tool} was escalated at ${clockTime(entry.at)}`;
    case 'run.paused':
      return `Paused at ${clockTime(entry.at)}`;
    case 'run.resumed':
      return `Resumed at ${clockTime(entry.at)}`;
    case 'run.corrected':
      return `A late result from ${entry.tool}${entry.childRunId ? ', in a child run' : ''}: ${entry.summary}`;
    case 'run.ended':
      return entry.status === 'cancelled' ? `Cancelled at ${clockTime(entry.at)}` : undefined;
    default:
      return undefined;
  }
}

function ThinkStep({ card }: { card: EventOf<'think'> }): JSX.Element {
  const { goal, assumptions, checks, perspectives, missingPerspectives } = card;
  const notConsidered = missingPerspectives.map(words).join(', ');
  return (
    <Step name="Think" gist={goal}>
      <CardFields fields={{ goal, assumptions, checks, ...perspectives, notConsidered }} />
    </Step>
  );
}

function ReflectStep({ card }: { card: EventOf<'reflect'> }): JSX.Element {
  const { conclusion, betterWay } = card;
  const sideEffects = card.sideEffects.length > 0 ? card.sideEffects : 'None reported';
  return (
    <Step name="Reflect" gist={conclusion} aside={<small>{Math.round(card.confidence * 100)}% sure</small>}>
      <CardFields fields={{ conclusion, sideEffects, betterWay }} />
    </Step>
  );
}

function CardFields({ fields }: { fields: Record<string, string | string[] | undefined> }): JSX.Element {
  const filled = Object.entries(fields).filter(([, value]) => value?.length);
  return (
    <dl class="fields">
      {filled.map(([name, value]) => (
        <>
          <dt>{sentenceCase(name)}</dt>
          <dd dir="auto">{[value].flat().join('\n')}</dd>
        </>
      ))}
    </dl>
  );
}

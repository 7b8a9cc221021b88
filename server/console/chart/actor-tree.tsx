import type { JSX } from 'preact';
import { valueOf } from '../../charts.ts';
import { stateText } from '../../wording.ts';
import { type Actor, depthOf, nameOfActor } from './replay.ts';

interface ActorTreeProps {
  actors: Actor[];
  shown?: Actor;
  onChoose: (key: string) => void;
}

/** The tree lies on its side, a column for each generation, which leaves the height to the chart. */
export function ActorTree({ actors, shown, onChoose }: ActorTreeProps): JSX.Element {
  const generations = [...Map.groupBy(actors, depthOf)].sort(([a], [b]) => a - b);
  return (
    <ol class="actors" aria-label="Actors">
      {generations.map(([depth, members]) => (
        <li key={depth}>
          {members.map((actor) => (
            <button
              key={actor.key}
              aria-pressed={actor === shown}
              title={actor.path}
              onClick={() => onChoose(actor.key)}
            >
              <small class="one-line">{nameOfActor(actor)}</small>{' '}
              <span class="one-line">{stateText(valueOf(actor.state))}</span>
            </button>
          ))}
        </li>
      ))}
    </ol>
  );
}

/** The calls and approvals that have left the tree, in the order in which they were made. */
export function PastCalls({ actors, shown, onChoose }: ActorTreeProps): JSX.Element | null {
  if (actors.length === 0) return null;
  const numbers = [...new Set(actors.map(({ call }) => call?.id))];
  return (
    <select
      aria-label="Finished calls"
      value={shown && actors.includes(shown) ? shown.key : ''}
      onChange={(event) => onChoose(event.currentTarget.value)}
    >
      <option value="">Finished calls…</option>
      {actors.map((actor) => (
        <option key={actor.key} value={actor.key}>
          {numbers.indexOf(actor.call?.id) + 1}. {nameOfActor(actor)}
        </option>
      ))}
    </select>
  );
}

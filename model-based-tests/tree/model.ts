// The composed tree as one system for @xstate/graph: restore, play a move, settle, persist.
import type { StoredActor } from '../../actors/kernel/snapshot.ts';
import { messageOf } from '../../guardrails/errors.ts';
import { pathOf } from '../graph/definitions.ts';
import { type Edge, explore, type Vertex } from '../../actors/testing/graph.ts';
import { settleFamily } from './family.ts';
import { optionsOn } from './moves.ts';
import { checkRest } from './promises.ts';
import type { Scenario } from './scenarios.ts';
import { newSituation, type Situation, Stage, stored } from './stage.ts';
import { type Move, sentenceOf, TIMEOUT_MS } from './vocabulary.ts';

/** The search fills in what came of the move. */
export interface Turn extends Move {
  endings?: string[];
}

export type TreeVertex = Vertex<Situation, Turn>;
export type TreeEdge = Edge<Situation, Turn>;

/** The state of every actor, such as `running.working (approval (idle.gated.asking (waiting)))`. */
function shapeOf({ state: value, children = {} }: StoredActor): string {
  const below = Object.values(children).map(shapeOf);
  return below.length > 0 ? `${pathOf(value)} (${below.join(', ')})` : pathOf(value);
}

/** Of the parent's tree, and of the child's if there is one. */
export function shapeOfFamily(trees: StoredActor[]): string {
  return trees.map(shapeOf).join(', and its child ');
}

export function shapeAfter({ to: { state } }: TreeEdge): string {
  return shapeOfFamily([state, state.child ?? []].flat().map(({ tree }) => JSON.parse(tree)));
}

export function linesOf(path: TreeEdge[]): string[] {
  return path.map(
    (edge) => `${sentenceOf(edge.event)}${edge.to.state.broken ? '' : ` → ${shapeAfter(edge)}`}`,
  );
}

/** Leaves out what only names things, and keeps of the time only whether a timeout has passed. */
function keyOf({ tree, facts, child, broken }: Situation): string {
  const timeless = tree
    .replaceAll(/"at":(\d+)/g, (_, at) => `"late":${facts.now >= Number(at) + TIMEOUT_MS}`)
    .replaceAll(/"(modelCalls|key|expiresAt|retryAt)":\d+|"attempt":\d+,"failures"/g, '');
  const truths = JSON.stringify({ ...facts, now: 0 }, (_, value: unknown) => value || undefined);
  return `${timeless} ${truths} ${broken} ${child && keyOf(child)}`;
}

function situationOf(stage: Stage): Situation {
  const tree = stored(stage.tree);
  checkRest(stage, tree);
  return { tree, facts: stage.facts, isIdle: stage.isIdle, child: stage.child && situationOf(stage.child) };
}

export function exploreTree(scenario: Scenario): TreeVertex[] {
  return explore<Situation, Turn>({
    keyOf,
    start: () => newSituation(scenario),
    eventsIn(situation) {
      const options = situation.broken ? [] : optionsOn(new Stage(scenario, situation));
      return options.map(([move]) => move);
    },
    step(situation, turn, taken) {
      const stage = new Stage(scenario, situation, taken);
      const isTurn = ({ type, slot, tools, inChild }: Move) =>
        type === turn.type && slot === turn.slot && tools === turn.tools && inChild === turn.inChild;
      try {
        optionsOn(stage).find(([move]) => isTurn(move))?.[1]();
        settleFamily(stage, situation.child?.facts.spent ?? 0);
        turn.endings = stage.endings;
        return situationOf(stage);
      } catch (error) {
        return { ...situation, broken: messageOf(error) };
      }
    },
  });
}

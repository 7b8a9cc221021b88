// The composed tree as one system for @xstate/graph: restore, play a move, settle, persist.
import { agentProgram } from '../../actors/agent/program.ts';
import { type StoredActor, toStored } from '../../actors/kernel/snapshot.ts';
import { Tree } from '../../actors/kernel/tree.ts';
import { messageOf } from '../../guardrails/errors.ts';
import { pathOf } from '../graph/definitions.ts';
import { type Edge, explore, type Vertex } from '../../actors/testing/graph.ts';
import { settle } from './host.ts';
import { optionsOn } from './moves.ts';
import { checkRest } from './promises.ts';
import { CALM_MOVES, type Scenario } from './scenarios.ts';
import { newRun, type Situation, Stage } from './stage.ts';
import { type Move, sentenceOf, TIMEOUT_MS } from './vocabulary.ts';

/** The search fills in what came of the move. */
export interface Turn extends Move {
  endings?: string[];
}

export type TreeVertex = Vertex<Situation, Turn>;
export type TreeEdge = Edge<Situation, Turn>;

const store = (tree: Tree) => JSON.stringify(toStored(tree.root, agentProgram.charts));

/** The state of every actor, such as `running.working (approval (idle.gated.asking (waiting)))`. */
export function shapeOf({ state: value, children = {} }: StoredActor): string {
  const below = Object.values(children).map(shapeOf);
  return below.length > 0 ? `${pathOf(value)} (${below.join(', ')})` : pathOf(value);
}

export function shapeAfter({ to }: TreeEdge): string {
  return shapeOf(JSON.parse(to.state.tree) as StoredActor);
}

export function linesOf(path: TreeEdge[]): string[] {
  return path.map(
    (edge) => `${sentenceOf(edge.event)}${edge.to.state.broken ? '' : ` → ${shapeAfter(edge)}`}`,
  );
}

/** Leaves out what only names things, and keeps of the time only whether a timeout has passed. */
function keyOf({ tree, facts, broken }: Situation): string {
  const timeless = tree
    .replaceAll(/"at":(\d+)/g, (_, at) => `"late":${facts.now >= Number(at) + TIMEOUT_MS}`)
    .replaceAll(/"(modelCalls|key|expiresAt|retryAt)":\d+|"attempt":\d+,"failures"/g, '');
  const truths = JSON.stringify({ ...facts, now: 0 }, (_, value: unknown) => value || undefined);
  return `${timeless} ${truths} ${broken}`;
}

export function exploreTree(scenario: Scenario): TreeVertex[] {
  const allowed = new Set([...CALM_MOVES, ...scenario.moves]);
  return explore<Situation, Turn>({
    keyOf,
    start: () => ({
      tree: store(new Tree(agentProgram.root)),
      isIdle: true,
      facts: { now: 0, runs: 0, spent: 0, lossesLeft: scenario.losses, run: newRun(scenario) },
    }),
    eventsIn(situation) {
      const options = situation.broken ? [] : optionsOn(new Stage(scenario, situation));
      return options.map(([move]) => move).filter(({ type }) => allowed.has(type));
    },
    step(situation, turn, taken) {
      const stage = new Stage(scenario, situation, taken);
      const isTurn = ({ type, slot, tools }: Move) =>
        type === turn.type && slot === turn.slot && tools === turn.tools;
      try {
        optionsOn(stage).find(([move]) => isTurn(move))?.[1]();
        settle(stage);
        const tree = store(stage.tree);
        checkRest(stage, tree);
        turn.endings = stage.endings;
        return { tree, facts: stage.facts, isIdle: stage.tree.work.runId === undefined };
      } catch (error) {
        return { ...situation, broken: messageOf(error) };
      }
    },
  });
}

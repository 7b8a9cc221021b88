import { messageOf } from '../../guardrails/errors.ts';
import { story } from '../../actors/testing/story.ts';
import { judge } from '../oracle/oracle.ts';
import { shapeAfter, shapeOfFamily, type TreeEdge } from '../tree/model.ts';
import type { Scenario } from '../tree/scenarios.ts';
import { type Move, type MoveType, RESULTS, sentenceOf } from '../tree/vocabulary.ts';
import { type Played, retell } from './history.ts';
import { calmMove, PLAYS } from './plays.ts';
import { FreezableWorker } from './worker.ts';
import { type Point, World, type WorldOptions } from './world.ts';

const MAX_CALM_MOVES = 30;
/** These have happened whether or not a commit follows. */
const FACTS_OF_LIFE: MoveType[] = ['crash', 'hangs', 'wait', 'arrive'];

async function play(world: World, move: Move): Promise<Played | undefined> {
  const ready = PLAYS[move.type](world, move);
  if (!ready) return undefined;
  const played: Played = { type: 'move', move, callId: ready.callId };
  world.addProvisional(played);
  await ready.go(played);
  await world.rest();
  return played;
}

/** Until a crash, the runtime must do just what the composed model did. */
function compare(world: World, edge: TreeEdge, from: number): void {
  const stored = shapeOfFamily([...world.snapshots.values()].map((snapshot) => JSON.parse(snapshot).root));
  if (stored && stored !== shapeAfter(edge))
    throw new Error(`The stored tree is ${stored}, and the model's is ${shapeAfter(edge)}.`);
  const seen = world.history.slice(from).flatMap((sighting) => {
    const event = sighting.type === 'committed' ? sighting.event : undefined;
    if (event?.type === 'call.ended' && event.outcome !== 'invalid') return `${event.tool} ${event.outcome}`;
    if (event?.type === 'run.corrected') return `${event.tool} corrected to ${event.outcome}`;
    if (event?.type !== 'run.ended' || edge.event.type === 'withdraw') return [];
    return event.guardReason ?? event.outputKind ?? event.error?.code ?? event.status;
  });
  if (seen.join() !== edge.event.endings?.join())
    throw new Error(`The runtime recorded [${seen.join()}], and the model [${edge.event.endings?.join()}].`);
}

/** Each result that has been taken arrives again, and then a different one. */
async function repeatResults(world: World): Promise<void> {
  for (const { slot, inChild } of world.jobs.values())
    for (const type of ['finishesAgain', 'contradicts'] as const) await play(world, { type, slot, inChild });
}

async function follow(world: World, path: TreeEdge[]): Promise<void> {
  for (const edge of path) {
    const from = world.history.length;
    const wasStruck = world.struck !== undefined;
    world.move++;
    const played = await play(world, edge.event);
    if (!world.struck) {
      if (!played)
        throw new Error(`The model allows that ${sentenceOf(edge.event)}, and the runtime does not.`);
      compare(world, edge, from);
    } else if (!wasStruck && !played?.hasLanded && !FACTS_OF_LIFE.includes(edge.event.type)) {
      await play(world, edge.event);
    }
    if (RESULTS.includes(edge.event.type)) await repeatResults(world);
  }
}

async function calmDown(world: World): Promise<void> {
  for (let count = 0; count < MAX_CALM_MOVES; count++) {
    const move = calmMove(world);
    if (!move) break;
    world.move++;
    await play(world, move);
  }
  const unfinished = world.runs.find(({ finishReason }) => !finishReason);
  if (unfinished)
    throw new Error(`P9: the run is still ${unfinished.status}, though it got all that it asked for.`);
}

/** A worker that stopped at a commit may have been only frozen. It wakes up after its lease has gone. */
async function thaw(world: World): Promise<void> {
  if (!world.struck?.point.place.includes('commit')) return;
  world.history.push({ type: 'thawed' });
  world.struck.worker.thaw();
  await world.rest();
}

/**
 * Plays a path on the real runtime, and then helps every run to its end. After a crash, those of the path's
 * moves that are still possible are played. Gives the crash points that it passed, or throws the story.
 */
export async function replay(scenario: Scenario, path: TreeEdge[], options: WorldOptions): Promise<Point[]> {
  const world = new World(scenario, (around) => new FreezableWorker(around), options);
  let problem: string | undefined;
  try {
    await world.worker.start();
    await world.rest();
    await follow(world, path);
    await calmDown(world);
    await repeatResults(world);
    await thaw(world);
    if (options.strikeAt && !world.struck)
      problem = `The crash point ${options.strikeAt.place}, in move ${options.strikeAt.move + 1}, was never reached.`;
  } catch (error) {
    problem = messageOf(error);
  }
  world.dispose();

  // A broken promise says more than the disagreement with the model that comes with it.
  const breach = judge(scenario, world.history);
  problem = breach?.problem ?? problem;
  if (problem === undefined) return world.points;
  const steps = retell(world.history.slice(0, breach?.seen));
  throw story(`On the real runtime, in "${scenario.name}"`, steps, problem);
}

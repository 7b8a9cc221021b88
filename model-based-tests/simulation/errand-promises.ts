// P14: what the user's machine took, against what truly happened.
import { isDeepStrictEqual } from 'node:util';
import type { Run } from 'detent';
import { type Note, REMINDERS_MS, stepsOf } from './errand.ts';
import type { World } from './world.ts';

/** The writes that are never repeated, and whose lost result `reconcile` or a person must make good. */
const SETTLED = ['pay', 'book', 'refund', 'deploy', 'mail'];

export function checkErrand(world: World, run: Run, children: Run[]) {
  world.seen.add(`workflow ${run.status}`);
  const ledger = world.ledger.filter(({ runId }) => runId === run.id);
  // The machine invokes each actor once.
  for (const [tool, executions] of Map.groupBy(ledger, (each) => each.tool)) {
    const calls = new Set(executions.map(({ callId }) => callId)).size;
    world.require(calls === 1, `P14: ${run.id} made ${calls} calls of ${tool}`);
  }
  world.require(children.length <= 1, `P14: ${run.id} started ${children.length} children`);
  if (run.status !== 'completed') return;

  const notes = run.object as unknown as Note[];
  const steps = notes.flatMap(({ of }) => (typeof of === 'string' ? of : []));
  world.require(isDeepStrictEqual(steps, stepsOf(world)), `P14: ${run.id} took ${steps.join(', ')}`);
  for (const ms of REMINDERS_MS) {
    const afterMs = notes.filter(({ of }) => of === ms).map(({ at }) => at - notes[0]!.at);
    const isOnce = afterMs.length === 1 && afterMs[0]! >= ms;
    world.require(isOnce, `P14: the ${ms} ms timer of ${run.id} fired after [${afterMs.join(', ')}] ms`);
  }

  for (const { of, end } of notes) {
    if (end === 'left') world.seen.add('workflow left a call');
    if (!end || end === 'left' || of === 'deputy') continue;
    const executions = ledger.filter(({ tool }) => tool === of);
    const isApplied = executions.some((each) => each.isApplied);
    const told = `P14: ${run.id} was told that ${of} is ${end === 'done' ? end : end.outcome}`;
    if (end === 'done') {
      world.require(isApplied, `${told}, and it never applied`);
      if (executions.every(({ isOver }) => !isOver)) world.seen.add('workflow went on after a lost result');
    } else if (SETTLED.includes(String(of))) {
      world.require(end.outcome !== 'unknown', `${told}, where it should have waited`);
      const hasThrown = executions.some((each) => each.hasThrown);
      world.require(!isApplied || (hasThrown && end.mayHaveApplied), `${told}, and it had applied`);
    } else {
      world.require(!isApplied || of === 'look' || end.mayHaveApplied, `${told}, and it had applied`);
    }
  }
}

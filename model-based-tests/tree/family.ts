// A parent and its child, each a tree of its own. Mail between them arrives at once here; the replay delays it.
import { settle } from './host.ts';
import type { Stage } from './stage.ts';
import { TOOLS } from './vocabulary.ts';

function command(parent: Stage, type: Stage['mail'][number]): void {
  const child = parent.child ?? parent.openChild();
  if (type === 'start') {
    child.facts.isTainted = parent.facts.isTainted;
    child.send(child.session, { type: 'open' });
    child.send(child.session, { type: 'submit', runId: `run${++child.facts.runs}` });
  } else if (!child.isIdle) {
    if (type === 'cancel') child.run.isCancelled = true;
    child.tree.send(child.loop, { type });
  }
  settle(child);
}

function report(parent: Stage, child: Stage): void {
  const call = parent.calls.find((each) => TOOLS[parent.factsOf(each).tool].delegates);
  if (!call) return;
  parent.facts.isTainted ||= child.facts.isTainted;
  if (child.isIdle) {
    const hasReplied = child.facts.ending === 'answer' || child.facts.ending === 'question';
    parent.send(call, { type: 'returned', attempt: 1, outcome: hasReplied ? 'succeeded' : 'failed' });
  } else {
    parent.tree.send(call, { type: 'childChanged', isWaiting: child.tree.work.status !== 'running' });
  }
  settle(parent);
}

/** Steps both trees until they wait for the world. They share its time, and the parent's budget. */
export function settleFamily(parent: Stage, childSpentBefore: number): void {
  if (parent.child) {
    parent.facts.now = parent.child.facts.now = Math.max(parent.facts.now, parent.child.facts.now);
    settle(parent.child);
    parent.facts.spent += parent.child.facts.spent - childSpentBefore;
  }
  settle(parent);
  for (const type of parent.mail.splice(0)) command(parent, type);
  if (parent.child) report(parent, parent.child);
}

import { describe, expect, it } from 'vitest';
import type { AnyTransitionDefinition } from 'xstate';
import { manualSays, report } from './graph/counts.ts';
import { missedBy, recordingInto, AGENT_MACHINES, transitionsOf } from './graph/definitions.ts';
import { deadEnds, takenIn } from '../actors/testing/graph.ts';
import { story } from '../actors/testing/story.ts';
import { replay } from './runtime/replay.ts';
import { RESERVATION } from './runtime/rival.ts';
import type { Point } from './runtime/world.ts';
import { exploreTree, linesOf, type TreeEdge, type TreeVertex } from './tree/model.ts';
import { pathsThrough } from './tree/paths.ts';
import { CALM_MOVES, type Scenario, SCENARIOS } from './tree/scenarios.ts';

/** No host that works takes these. Each machine's own suite does. */
const NEVER_IN_A_SOUND_TREE = [
  // A queued run begins in the commit that ends the one before it.
  'session.ready: withdraw',
  // The same checks have already passed as the Planner answered.
  'agentLoop.evaluate: evaluated, branch 1 → agentLoop.generate',
  // The last defence against a Policy that allows a high call unasked.
  'toolCall.idle.frozen: dispatch, branch 2 → toolCall.cancelled',
  // A child that had ended has been heard from before the cancel, and one that had not takes the cancel first.
  'toolCall.delegated.cancelling: returned, branch 1 → toolCall.done',
  // Every policy outlasts one crash.
  'retry.firstAttempt: lost, branch 2 → retry.failed',
  // A call waits for its turn behind those of other sessions, which no scenario has. test/models/limiter.test.ts does.
  'retry.firstAttempt: defer → retry.retrying.queued',
  'retry.retrying.queued: admit',
  'retry.retrying.queued: deadline → retry.retrying.attempting',
  'retry.retrying.attempting: defer → retry.retrying.queued',
];

/** A bound that is drawn too tightly would lose one of these in silence. */
const ENDINGS = {
  plain: ['answer', 'question', 'cancelled'],
  limits: [
    'policy_denied',
    'budget_exhausted',
    'recovery_exhausted',
    'step_limit',
    'token_limit',
    'cost_limit',
    'no_progress',
  ],
  refusedAnswers: ['goals_open', 'reflection_missing', 'evaluation_failed', 'goal_dropped'],
  terminal: [
    'model_auth',
    'model_unavailable',
    'context_overflow',
    'policy_error',
    'tool_terminal',
    'crash_loop',
  ],
};

const SLOW = { timeout: 600_000 };

const casesSeen = new Set<string>();
const takenByRuntime = new Set<AnyTransitionDefinition>();
let pathsReplayed = 0;

/** Worked out when first needed, so that an early failure is reported at once. */
function lazily<Value>(make: () => Value): () => Value {
  let value: Value | undefined;
  return () => (value ??= make());
}

/** Paths that begin alike share those crash points, so each is tried once. */
async function replayAll(scenario: Scenario, paths: TreeEdge[][]) {
  const trials: { path: TreeEdge[]; strikeAt: Point }[] = [];
  const played = new Set<TreeEdge | undefined>([undefined]);
  for (const path of paths.toSorted((a, b) => a.length - b.length)) {
    const points = await replay(scenario, path, { inspect: recordingInto(takenByRuntime) });
    trials.push(
      ...points.filter(({ move }) => !played.has(path[move])).map((strikeAt) => ({ path, strikeAt })),
    );
    for (const edge of path) played.add(edge);
    pathsReplayed++;
  }
  return trials;
}

const suites = SCENARIOS.map((scenario) => {
  const vertices = lazily(() => exploreTree(scenario));
  const trials = lazily(() => replayAll(scenario, pathsThrough(vertices(), casesSeen)));
  return { name: scenario.name, scenario, vertices, trials };
});

describe.each(suites)('$name', SLOW, ({ name, scenario, vertices, trials }) => {
  const tell = ({ path }: TreeVertex, problem: string) =>
    story(`In the composed tree, in "${name}"`, linesOf(path), problem);

  it('keeps the promises in every reachable state', () => {
    for (const vertex of vertices()) if (vertex.state.broken) throw tell(vertex, vertex.state.broken);
  });

  it('can end every run from every state, without a cancel', () => {
    const [stuck] = deadEnds(
      vertices(),
      ({ isIdle }) => isIdle,
      // A tool whose result has come early can only suspend.
      ({ type }) => CALM_MOVES.includes(type) || type === 'suspends',
    );
    if (stuck) throw tell(stuck, 'P9: the run can never end from here.');
  });

  it('replays its paths on the real runtime, restoring after every commit', async () => {
    expect(await trials()).not.toHaveLength(0);
  });

  it('outlasts a crash on both sides of every commit and effect, and a race for every reservation', async () => {
    for (const { path, strikeAt } of await trials()) await replay(scenario, path, { strikeAt });
  });
});

describe('all scenarios together', SLOW, () => {
  const everyTrial = async () => {
    const all = [];
    for (const { trials } of suites) all.push(...(await trials()));
    return all;
  };

  it('take every transition that a sound tree can, in the model and on the real runtime', async () => {
    await everyTrial();
    const takenByModel = takenIn(suites.flatMap(({ vertices }) => vertices()));
    expect(missedBy(takenByModel, AGENT_MACHINES)).toEqual(NEVER_IN_A_SOUND_TREE);
    expect(missedBy(takenByRuntime, AGENT_MACHINES)).toEqual(NEVER_IN_A_SOUND_TREE);
  });

  it('end runs for every reason', async () => {
    const reached = new Set(
      (await everyTrial()).flatMap(({ path }) => path.flatMap(({ event }) => event.endings)),
    );
    expect(
      Object.values(ENDINGS)
        .flat()
        .filter((ending) => !reached.has(ending)),
    ).toEqual([]);
  });

  it('meet trouble at every kind of place', async () => {
    const effects = ['the model', 'a tool', 'reconcile', 'onCancel'];
    expect(new Set((await everyTrial()).map(({ strikeAt }) => strikeAt.place))).toEqual(
      new Set([
        'before a commit',
        'after a commit',
        RESERVATION,
        ...effects.flatMap((effect) => [`before ${effect} is called`, `after ${effect} has answered`]),
      ]),
    );
  });

  it('have the counts that the manual gives', async () => {
    const trials = await everyTrial();
    const vertices = suites.flatMap((suite) => suite.vertices());
    const [states, moves] = [vertices.length, vertices.flatMap(({ edges }) => edges).length];
    const races = trials.filter(({ strikeAt }) => strikeAt.place === RESERVATION).length;
    const crashes = trials.length - races;
    const [taken, all] = [takenByRuntime.size, AGENT_MACHINES.flatMap(transitionsOf).length];
    report('composed tree', { scenarios: SCENARIOS.length, states, moves });
    report('real runtime', { paths: pathsReplayed, crashes, races, transitions: `${taken} of ${all}` });

    for (const { name } of SCENARIOS) manualSays(`| ${name[0]!.toUpperCase()}${name.slice(1)} |`);
    manualSays(`gives ${states} states and ${moves} moves`);
    manualSays(`| Undisturbed | ${pathsReplayed} |`);
    manualSays(`| With a crash | ${crashes} |`);
    manualSays(`| With a race for the budget | ${races} |`);
    manualSays(`take ${taken} of the stored tree's ${all} transitions. The other ${all - taken} `);
  });
});

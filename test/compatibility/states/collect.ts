// Plays the release's generated paths on the release's runtime, with a crash at every point, and picks the
// commits to record. It uses the release's internals, which never change.
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';

export const importFrom = (checkout: string, file: string) =>
  import(pathToFileURL(join(checkout, file)).href);

/** What the actors' states do not show, and yet decides how a session goes on. */
function flagsOf({ context, children }) {
  const loop = children.loop?.snapshot.context ?? {};
  const flags = { queued: context.queue.length > 0, pausing: loop.pausing, cancelling: loop.cancelling };
  return Object.entries({ ...flags, failing: loop.error }).flatMap(([flag, isSet]) => (isSet ? flag : []));
}

/** The kinds of record in the journal, such as `call.ended rejected`. */
function recordsOf(entries) {
  return entries.flatMap((entry) => {
    const { type, outcome, resolution, decision, kind, guardReason, error, status, own, reply } = entry;
    const variant = outcome ?? resolution ?? decision ?? kind ?? guardReason ?? error?.code ?? status;
    return [
      [type, variant].filter(Boolean).join(' '),
      ...(own?.unheard ? ['late-correctable'] : []),
      ...(reply?.input ? ['edited'] : []),
    ];
  });
}

/**
 * Gives a session for each combination of actor states, and one more wherever a combination has other flags, a
 * call of another tool is in a state, or the journal holds another kind of record.
 */
export async function collect(checkout: string) {
  const load = (file: string) => importFrom(checkout, `model-based-tests/${file}.ts`);
  const { SCENARIOS } = await load('tree/scenarios');
  const { exploreTree, shapeOf } = await load('tree/model');
  const { pathsThrough } = await load('tree/paths');
  const { pathOf } = await load('graph/definitions');
  const { replay } = await load('runtime/replay');
  const { RESERVATION } = await load('runtime/rival');
  const { PLAYS } = await load('runtime/plays');
  const { World } = await load('runtime/world');

  const picked = [];
  const covered = new Set<string>();
  /** Every combination that the composed model reaches or the runtime stores. */
  const everyShape = new Set<string>();
  let playing;

  function traitsOf(tree, entries) {
    const shape = shapeOf(tree);
    const loop = tree.children.loop?.snapshot;
    const toolOf = (id) => entries.flatMap(({ calls }) => calls ?? []).find((call) => call.id === id)?.tool;
    const calls = (loop?.context.calls ?? []).map(({ slot }) => loop.children[slot].snapshot);
    const records = recordsOf(entries);
    return [
      shape,
      [shape, ...flagsOf(tree)].join(', '),
      ...calls.map((call) => `${toolOf(call.context.id)} in ${pathOf(call.value)}`),
      ...records.map((record) => `${record}, ${loop ? 'mid-run' : 'at rest'}`),
      ...(records.includes('edited') ? calls.map((call) => `edited in ${pathOf(call.value)}`) : []),
      ...['mustReflect', 'objection', 'guardReason', 'compacted'].flatMap((key) =>
        loop?.context[key] ? `${key}: ${loop.context[key]}` : [],
      ),
    ];
  }

  const { noteCommit } = World.prototype;
  World.prototype.noteCommit = function (store, commit) {
    const { scenario, commits, entries } = playing;
    commits.push({ at: this.clock.now, commit });
    entries.push(...JSON.parse(commit.chunk).entries);
    const { tree } = JSON.parse(commit.snapshot);
    everyShape.add(shapeOf(tree));
    const fresh = [...new Set(traitsOf(tree, entries))].filter((trait) => !covered.has(trait));
    for (const trait of fresh) covered.add(trait);
    if (fresh.length > 0) {
      const moves = this.history.filter(({ type }) => type === 'move' || type === 'died');
      picked.push({ name: fresh.join('; '), scenario, tree, moves, commits: [...commits] });
    }
    return noteCommit.call(this, store, commit);
  };

  function play(scenario, path, strikeAt?) {
    playing = { scenario, commits: [], entries: [] };
    return replay(scenario, path, { strikeAt });
  }

  /** No generated path has a write return after its call has ended, which corrects the receipt. */
  async function playLateResult(moves: string[]) {
    const [scenario] = SCENARIOS;
    playing = { scenario, commits: [], entries: [] };
    const world = new World(scenario, {});
    await world.worker.start();
    let write;
    for (const type of ['start', 'calls', ...moves]) {
      const played = { type: 'move', move: { type, slot: 0, ...(type === 'calls' && { tools: ['edit'] }) } };
      world.history.push(played);
      await PLAYS[type](world, played.move).go(played);
      await world.rest();
      write ??= world.gates.find(({ isWrite }) => isWrite);
    }
    write.resolve('Done.');
    await world.rest();
    world.dispose();
  }

  const cases = new Set();
  const crashes = [];
  for (const scenario of SCENARIOS) {
    const vertices = exploreTree(scenario);
    const paths = pathsThrough(vertices, cases);
    const reached = new Set();
    for (const { state, path } of vertices) {
      const tree = JSON.parse(state.tree);
      // Before its first run, a session does not exist.
      if (tree.value === 'initializing') continue;
      everyShape.add(shapeOf(tree));
      const key = [shapeOf(tree), ...flagsOf(tree)].join();
      if (!reached.has(key)) paths.push(path);
      reached.add(key);
    }
    const played = new Set([undefined]);
    for (const path of paths.sort((a, b) => a.length - b.length)) {
      const points = await play(scenario, path);
      const untried = points.filter(({ move, place }) => !played.has(path[move]) && place !== RESERVATION);
      crashes.push(...untried.map((point) => [scenario, path, point]));
      for (const edge of path) played.add(edge);
    }
  }
  for (const [scenario, path, point] of crashes) await play(scenario, path, point);
  await playLateResult(['hangs', 'resolveNotApplied']);
  await playLateResult(['cancel', 'hangs']);
  World.prototype.noteCommit = noteCommit;

  const { retell } = await load('runtime/history');
  const sessions = picked.map(({ tree, moves, ...rest }) => ({
    ...rest,
    shape: shapeOf(tree),
    story: retell(moves),
  }));
  return { sessions, everyShape, crashes: crashes.length };
}

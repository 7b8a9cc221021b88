import { expect, test } from 'vitest';
import { detent, detentJson, launch, withTeam } from './command.ts';

test('a family is drawn, approved through a child and finished through its root', async () => {
  const place = withTeam();
  const started = await detent(place, 'run', 'Ship it');
  expect(started).toMatchObject({ status: 3, stdout: expect.stringContaining('Asked by releaser') });
  const [, id] = /detent approve (\S+)/.exec(started.stdout)!;
  const { items } = (await detentJson(place, 'runs', '--parent', id)).json;
  expect(items.map(({ agent }) => agent).sort()).toEqual(['engineer', 'writer']);
  const engineer = items.find(({ agent }) => agent === 'engineer');

  const early = await detent(place, 'finish', id, '--output', '"live"');
  expect(early).toMatchObject({ status: 2, stderr: expect.stringContaining('no call of it waits') });
  const approved = await detent(place, 'approve', engineer.id);
  expect(approved.status).toBe(3);
  expect(approved.stdout).toMatch(
    /deploy waits for its result .* Waiting for the build\n +detent finish run_\w+ call_\w+/,
  );
  expect((await detent(place, 'show', engineer.id)).stdout).toMatch(
    /support waiting \(child\).*\n├─ writer completed.*\n└─ engineer waiting \(child\).*\n {3}└─ releaser waiting \(call\)/,
  );

  const finished = await detent(place, 'finish', id, '--output', '"live"');
  expect(finished.status).toBe(0);
  expect(finished.stdout).toMatch(/All done\.[^]*deploy +succeeded .* in run_/);
});

test('run --until ended stays through a wait, and finish can say that nothing was applied', async () => {
  const place = withTeam('SOLO');
  const running = launch(place, ['run', 'Deploy', '--until', 'ended']);
  await running.printed('Waiting for the build');
  const [{ id }] = (await detentJson(place, 'runs')).json.items;
  const { json } = await detentJson(place, 'finish', id, '--error', 'Tests failed', '--not-applied');
  expect(json.receipt).toEqual([expect.not.objectContaining({ mayHaveApplied: true })]);
  expect(await running.ended).toMatchObject({ status: 0, stdout: expect.stringContaining('Tests failed') });
});

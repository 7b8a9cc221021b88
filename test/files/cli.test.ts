import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { detent, detentJson, launch, withModel } from '../cli/command.ts';
import { base64Of, idOf, invoice, photo } from './samples.ts';

async function withFiles() {
  const place = await withModel(() => 'Noted.');
  writeFileSync(join(place.cwd, 'my dent.jpg'), photo.data);
  writeFileSync(join(place.cwd, 'invoice.pdf'), invoice.data);
  writeFileSync(join(place.cwd, 'notes.png'), 'Not an image');
  return place;
}

test('run attaches files by their content, and their session can be forked and exported', async () => {
  const place = await withFiles();
  const { json: run } = await detentJson(
    place,
    'run',
    '--attach',
    'my dent.jpg',
    '--attach',
    'invoice.pdf',
    'Look',
  );
  expect(JSON.stringify(place.endpoint.requests[0].messages)).toContain(
    `image/png;base64,${base64Of(photo)}`,
  );

  expect((await detent(place, 'fork', run.sessionId, '--after', run.id, '--id', 'f')).stdout).toContain(
    '--session f',
  );
  expect(JSON.parse((await detent(place, 'export', 'f')).stdout)).toMatchObject({
    messages: [
      { text: 'Look', files: [{ name: 'my dent.jpg' }, { name: 'invoice.pdf' }] },
      { text: 'Noted.' },
    ],
    files: [photo, invoice].map((file) => ({ id: idOf(file), base64: base64Of(file) })),
  });
});

test('chat sends a file with the next message alone, and a pipe stops at one that it cannot attach', async () => {
  const place = await withFiles();
  const lines = ['One', '/attach "my dent.jpg"', 'Two', '/attach notes.png', 'Three'].join('\n');
  const { status, stdout, stderr } = await launch(place, ['chat', '--attach', 'invoice.pdf'], lines).ended;
  const kinds = place.endpoint.requests.map(({ messages }) =>
    messages.at(-1).content.map(({ type }) => type),
  );
  expect(kinds).toEqual([
    ['text', 'file', 'text'],
    ['text', 'image_url', 'text'],
  ]);
  expect(stdout).toContain('attached: my dent.jpg');
  expect({ status, stderr }).toEqual({
    status: 2,
    stderr: expect.stringContaining('"notes.png" cannot be attached'),
  });
});

test('/attach takes a path as a terminal writes it, and says what is missing', async () => {
  const place = await withFiles();
  const lines = ['/attach ~/my\\ dent.jpg', 'Look', '/attach absent.png'].join('\n');
  const atHome = { ...place, env: { ...place.env, HOME: place.cwd } };
  const { stdout, stderr } = await launch(atHome, ['chat'], lines).ended;
  expect(stdout).toContain('attached: my dent.jpg');
  expect(stderr).toContain('"absent.png" cannot be attached: there is no such file');
});

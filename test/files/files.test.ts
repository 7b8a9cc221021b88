import { randomBytes } from 'node:crypto';
import { DatabaseSync } from 'node:sqlite';
import { scriptedModel } from 'detent/testing';
import { expect, test } from 'vitest';
import { eachStore, newSqliteStore } from '../support/stores.ts';
import { base64Of, idOf, image, invoice, photo, png, text } from './samples.ts';
import { blobIn, desk, filesIn, scanFirst, scanner } from './support.ts';

eachStore('a file', (newStore) => {
  test('reaches the model after a restart, and goes with its session', async () => {
    const store = newStore();
    const client = await desk({ store: store.open(), concurrency: 0 });
    const input = [text('Is this covered?'), photo, { ...invoice, data: base64Of(invoice) }];
    const { id, sessionId } = await client.runtime.start('clerk', input);

    const { runtime, prompts } = await desk({ store: store.open() });
    expect(await runtime.wait(id)).toMatchObject({ status: 'completed', title: 'Is this covered?' });
    expect(filesIn(prompts[0])).toEqual([photo, invoice].map(base64Of));
    expect((await runtime.sessions.messages(sessionId))[0].files).toEqual([
      { id: idOf(photo), name: 'dent.png', mediaType: 'image/png', bytes: photo.data.length, tokens: 1600 },
      {
        id: idOf(invoice),
        name: 'invoice.pdf',
        mediaType: 'application/pdf',
        bytes: invoice.data.length,
        tokens: 2500,
      },
    ]);
    expect(Buffer.from((await runtime.sessions.file(sessionId, idOf(photo))).data)).toEqual(photo.data);

    const { messages } = await runtime.diagnostics.prompt(id, 1);
    expect(messages[0].content[1]).toMatchObject({
      type: 'file',
      data: { reference: { detent: idOf(photo) } },
    });

    await runtime.sessions.delete(sessionId);
    await runtime.run('clerk', 'Hello again', { sessionId });
    expect(await blobIn(store, sessionId, `file:${idOf(photo)}`)).toBeUndefined();
  });

  test('reaches a session that another worker holds', async () => {
    const store = newStore();
    const [asked, answer] = [Promise.withResolvers(), Promise.withResolvers()];
    const worker = await desk({ store: store.open(), script: () => (asked.resolve(), answer.promise) });
    await worker.runtime.start('clerk', 'Hello', { sessionId: 's' });
    await asked.promise;
    const client = await desk({ store: store.open(), concurrency: 0 });
    const queued = await client.runtime.start('clerk', [photo], { sessionId: 's' });
    answer.resolve('Noted.');
    expect(await client.runtime.wait(queued.id)).toMatchObject({ status: 'completed', title: 'dent.png' });
    expect(filesIn(worker.prompts[1])).toEqual([base64Of(photo)]);
  });
});

test('a file is stored once, however often it comes, and never in the journal', async () => {
  const store = newSqliteStore();
  const big = image('big.png', png(0, randomBytes(100_000)));
  const { runtime } = await desk({
    store: store.open(),
    script: scanFirst,
    agent: { tools: [scanner(big)] },
  });
  await runtime.run('clerk', [big, big], { sessionId: 's' });
  await runtime.run('clerk', [big], { sessionId: 's' });
  using db = new DatabaseSync(store.location);
  expect(db.prepare('SELECT key FROM blobs WHERE length(bytes) > 50000').all()).toEqual([
    { key: `file:${idOf(big)}` },
  ]);
  expect(db.prepare('SELECT sum(length(chunk)) AS bytes FROM journal').get().bytes).toBeLessThan(10_000);
});

test.for([
  [
    'too large',
    [image('huge.png', png(0, Buffer.alloc(1000)))],
    'too_large',
    /"huge.png" is 1079 bytes.*limits.fileBytes/,
  ],
  ['empty', [image('none.png', Buffer.alloc(0))], 'invalid_input', /"none.png" is empty/],
  [
    'of another type',
    [{ ...invoice, mediaType: 'image/png' }],
    'invalid_input',
    /"invoice.pdf".*content is application\/pdf/,
  ],
  [
    'a web page',
    [image('a.png', Buffer.from('<html>'))],
    'invalid_input',
    /"a.png".*content is something else/,
  ],
  [
    'of a type that no model takes',
    [{ ...photo, mediaType: 'image/svg+xml' }],
    'invalid_input',
    /"dent.png".*Give one of/,
  ],
  [
    'an address',
    [{ ...photo, name: undefined, data: 'https://example.com/a.png' }],
    'invalid_input',
    /"file 2".*no address/,
  ],
  ['an image part', [{ type: 'image', image: photo.data }], 'invalid_input', /type: 'file', mediaType, data/],
  ['without data', [{ ...photo, data: undefined }], 'invalid_input', /part 3 of the input.*data/],
  ['one too many', [photo, photo], 'too_large', /3 files.*limits.filesPerInput/],
])('a file that is %s is refused by name, and nothing is stored', async ([, files, code, message]) => {
  const { runtime } = await desk({ limits: { fileBytes: 1000, filesPerInput: 2 } });
  await expect(runtime.start('clerk', [text('Look'), photo, files].flat())).rejects.toMatchObject({
    code,
    message: expect.stringMatching(message),
  });
  expect((await runtime.sessions.list()).items).toEqual([]);
});

test('the files of an input, or of a result, are held to limits.fileBytesPerInput together', async () => {
  const { runtime, prompts } = await desk({
    script: scanFirst,
    agent: { tools: [scanner(photo, invoice)] },
    limits: { fileBytesPerInput: photo.data.length + invoice.data.length - 1 },
  });
  await expect(runtime.start('clerk', [photo, invoice])).rejects.toMatchObject({
    code: 'too_large',
    message: expect.stringContaining('limits.fileBytesPerInput'),
  });
  expect((await runtime.sessions.list()).items).toEqual([]);

  const [{ artifacts }] = await runtime.evidence((await runtime.run('clerk', 'Scan it')).id);
  expect(artifacts[1].error).toMatch(/"invoice.pdf" is past limits.fileBytesPerInput/);
  expect(filesIn(prompts[1])).toEqual([base64Of(photo)]);
});

test.for([
  ['a Uint8Array', { data: new Uint8Array(photo.data) }],
  ['base64url', { data: photo.data.toString('base64url') }],
  ['base64 in lines', { data: base64Of(photo).replaceAll(/.{20}/g, '$&\r\n') }],
  ['a data URL', { data: `data:image/png;base64,${base64Of(photo)}` }],
  ['a type with capitals and a parameter', { mediaType: 'Image/PNG; name=dent.png' }],
])('a file given with %s is the same file, so the start is a repeat', async ([, form]) => {
  const { runtime } = await desk();
  const run = await runtime.run('clerk', [photo], { id: 'one' });
  expect(await runtime.run('clerk', [{ ...photo, ...form }], { id: 'one' })).toEqual(run);
  const other = runtime.start('clerk', [image('dent.png', png(1))], { id: 'one' });
  await expect(other).rejects.toMatchObject({ code: 'conflict' });
});

test('the input hook is told of the files, also when there is no text', async () => {
  const input = (_text, { files = [] }) =>
    files.some(({ mediaType }) => mediaType === 'application/pdf') ? { refuse: 'No PDFs.' } : undefined;
  const { runtime } = await desk({ agent: { hooks: { input } } });
  await expect(runtime.start('clerk', [invoice])).rejects.toThrow('No PDFs.');
  expect((await runtime.run('clerk', [photo])).status).toBe('completed');
});

test("a result's file is shown as a tool's, and a bad one is refused without failing the call", async () => {
  const tools = [scanner(photo, image('blank.png', Buffer.alloc(0)), invoice)];
  const { runtime, prompts } = await desk({
    script: scanFirst,
    agent: { tools },
    limits: { filesPerInput: 2 },
  });
  const run = await runtime.run('clerk', 'Scan it');
  expect(filesIn(prompts[1])).toEqual([base64Of(photo)]);
  expect(JSON.stringify(prompts[1])).toMatch(
    /2 of the files.*not seen them.*e1 came with.*not from the user/,
  );
  const [evidence] = await runtime.evidence(run.id);
  expect(evidence.outcome).toBe('succeeded');
  expect(evidence.artifacts).toEqual([
    {
      name: 'dent.png',
      mediaType: 'image/png',
      base64: base64Of(photo),
      file: expect.objectContaining({ id: idOf(photo) }),
    },
    { name: 'blank.png', mediaType: 'image/png', error: 'The file "blank.png" is empty.' },
    {
      name: 'invoice.pdf',
      mediaType: 'application/pdf',
      base64: base64Of(invoice),
      error: expect.stringContaining('limits.filesPerInput'),
    },
  ]);
});

test('a file that a tool attaches before it suspends is shown with the result', async () => {
  const scan = scanner(photo);
  const tools = [{ ...scan, execute: (input, context) => (scan.execute(input, context), context.suspend()) }];
  const { runtime, prompts } = await desk({ script: scanFirst, agent: { tools } });
  const { id } = await runtime.run('clerk', 'Scan it');
  const events = await Array.fromAsync(runtime.events(id, { follow: false }));
  await runtime.finishCall(id, events.find(({ type }) => type === 'call.suspended').callId, {
    output: 'Done.',
  });
  await runtime.wait(id);
  expect(filesIn(prompts[1])).toEqual([base64Of(photo)]);
});

test("files count for compaction, which keeps the old ones' names and the current run's content", async () => {
  const { runtime, prompts } = await desk({ agent: { limits: { contextTokens: 12_000 } } });
  const photos = Array.from({ length: 8 }, (_, at) => image(`${at}.png`, png(at)));
  for (const one of photos) await runtime.run('clerk', [one], { sessionId: 's' });
  const counts = prompts.map((prompt) => filesIn(prompt).length);
  expect(counts.slice(0, 4)).toEqual([1, 2, 3, 4]);
  expect(Math.max(...counts)).toBeLessThan(7);
  expect(prompts.map((prompt) => filesIn(prompt).at(-1))).toEqual(photos.map(base64Of));
  expect(JSON.stringify(prompts.at(-1))).toMatch(/0.png\W+\(image\/png\). It is left out to make room/);
});

test('a request carries the newest files that fit limits.promptFileBytes, and always those of the last turn', async () => {
  const { runtime, prompts } = await desk({ limits: { promptFileBytes: photo.data.length * 2 } });
  const photos = Array.from({ length: 6 }, (_, at) => image(`${at}.png`, png(at)));
  for (const input of [[photos[0]], [photos[1]], [photos[2]], photos.slice(3)]) {
    await runtime.run('clerk', input, { sessionId: 's' });
  }
  expect(filesIn(prompts[2])).toEqual(photos.slice(1, 3).map(base64Of));
  expect(filesIn(prompts[3])).toEqual(photos.slice(3).map(base64Of));
});

test('a damaged file is an error to whoever asks for it, and does not stop its session', async () => {
  const store = newSqliteStore();
  const { runtime, prompts } = await desk({ store: store.open() });
  await runtime.run('clerk', [photo], { sessionId: 's' });
  using db = new DatabaseSync(store.location);
  db.exec("UPDATE blobs SET bytes = x'00' WHERE key LIKE 'file:%'");
  await expect(runtime.sessions.file('s', idOf(photo))).rejects.toThrow('is corrupt');
  expect((await runtime.run('clerk', 'Look again', { sessionId: 's' })).status).toBe('completed');
  expect(JSON.stringify(prompts[1])).toContain('Its content is lost');
});

test("a model of the AI SDK's earlier interface gets the content bare", async () => {
  const model = Object.assign(scriptedModel(['A dent.']), { specificationVersion: 'v3' });
  await (await desk({ agent: { model } })).runtime.run('clerk', [photo]);
  expect(model.requests[0].prompt[1].content[1].data).toBe(base64Of(photo));
});

import { expect, test } from 'vitest';
import { service } from '../server/support.ts';
import { base64Of, idOf, image, invoice, photo, png, text } from './samples.ts';

const asJson = (file) => ({ ...file, data: base64Of(file) });
const script = () => 'Noted.';

test('files come in as base64, past the usual limit of a body, and go out with safe headers', async () => {
  const { call, send } = await service({ script });
  const big = image('big.png', png(0, Buffer.alloc(3_500_000)));
  const json = { agent: 'support', sessionId: 's', input: [text('Look'), asJson(big), asJson(invoice)] };
  expect((await call('POST /v1/runs?wait=true', { json, as: 'acme' })).body.status).toBe('completed');

  for (const [file, disposition] of [
    [big, 'inline'],
    [invoice, 'attachment'],
  ]) {
    const response = await send(`GET /v1/sessions/s/files/${idOf(file)}`, { as: 'acme' });
    expect(Buffer.from(await response.arrayBuffer()).equals(file.data)).toBe(true);
    expect(Object.fromEntries(response.headers)).toMatchObject({
      'content-type': file.mediaType,
      'content-disposition': disposition,
      'x-content-type-options': 'nosniff',
      'cache-control': 'no-store',
    });
  }

  await call('POST /v1/runs', { json: { agent: 'support', sessionId: 'own', input: 'Hi' }, as: 'globex' });
  for (const session of ['s', 'own']) {
    expect((await call(`GET /v1/sessions/${session}/files/${idOf(big)}`, { as: 'globex' })).status).toBe(404);
  }
});

test('limits.uploadBytes bounds a start', async () => {
  const { call } = await service({ app: { limits: { uploadBytes: 100 } } });
  const { body } = await call('POST /v1/runs', { json: { agent: 'support', input: [asJson(photo)] } });
  expect(body).toMatchObject({ status: 413, detail: expect.stringContaining('limits.uploadBytes') });
});

test("AG-UI's images and documents are files, and an address is refused rather than dropped", async () => {
  const { call, runtime } = await service({ script });
  const post = (...content) =>
    call('POST /v1/agents/support/agui', {
      json: { threadId: 't', runId: 'r', messages: [{ role: 'user', content }] },
    });

  const refused = await post({ type: 'image', source: { type: 'url', value: 'https://example.com/a.png' } });
  expect(refused.body).toMatchObject({ status: 400, detail: expect.stringContaining('image part') });
  await post(
    text('Look'),
    { type: 'image', source: { type: 'url', value: `data:image/png;base64,${base64Of(photo)}` } },
    {
      type: 'document',
      source: { type: 'data', value: base64Of(invoice), mimeType: 'application/pdf' },
      metadata: { filename: 'invoice.pdf' },
    },
  );
  expect((await runtime.sessions.messages('t'))[0]).toMatchObject({
    text: 'Look',
    files: [{ id: idOf(photo) }, { id: idOf(invoice), name: 'invoice.pdf' }],
  });
});

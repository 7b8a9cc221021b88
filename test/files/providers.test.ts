import { languageModel } from 'detent';
import { expect, onTestFinished, test } from 'vitest';
import { apiKey } from '../models/support.ts';
import { startEndpoint } from '../support/endpoint.ts';
import { type HostName, startHost } from '../support/hosts.ts';
import { newSqliteStore } from '../support/stores.ts';
import { base64Of, image, invoice, photo, png, text } from './samples.ts';
import { desk, scanner } from './support.ts';

const scan = image('scan.png', png(9));
const urlOf = (file) => `data:${file.mediaType};base64,${base64Of(file)}`;
const CANNOT = 'This model cannot take it';

/** A photo and a PDF in the input, an image in a result, and then another run in another process. */
async function converse(name: HostName) {
  const host = await startHost(name, ({ sent }) =>
    sent.includes('Scanned.') ? { text: 'Noted.' } : { tool: 'scan', input: {} },
  );
  onTestFinished(host.close);
  const store = newSqliteStore();
  for (const input of [[text('Is this covered?'), photo, invoice], 'And now?']) {
    const model = languageModel(host.specs[0], { baseUrl: host.baseUrl, apiKey });
    const { runtime } = await desk({ store: store.open(), agent: { model, tools: [scanner(scan)] } });
    expect(await runtime.run('clerk', input, { sessionId: 's' })).toMatchObject({ output: 'Noted.' });
    await runtime.close();
  }
  return { refusals: host.refusals, sent: host.asked.at(-1).sent };
}

const chatImage = (file) => `{"type":"image_url","image_url":{"url":"${urlOf(file)}"}}`;
const chatPdf = (file) => `.pdf","file_data":"${urlOf(file)}"}}`;
const source = (file) =>
  `"source":{"type":"base64","media_type":"${file.mediaType}","data":"${base64Of(file)}"}`;
const inline = (file) => `{"inlineData":{"mimeType":"${file.mediaType}","data":"${base64Of(file)}"}}`;

test.for([
  ['anthropic', (file) => `"type":"image",${source(file)}`, (file) => `"type":"document",${source(file)}`],
  ['google', inline, inline],
  [
    'openai, Responses',
    (file) => `"type":"input_image","image_url":"${urlOf(file)}"`,
    (file) => `.pdf","file_data":"${urlOf(file)}"}`,
  ],
  ['openai, chat', chatImage, chatPdf],
  ['a router to Claude', chatImage, chatPdf],
  ['a host that thinks in parts', chatImage, chatPdf],
])('%s gets images and a PDF in its own form', async ([name, imageForm, pdfForm]) => {
  const { refusals, sent } = await converse(name);
  expect(refusals).toEqual([]);
  for (const form of [imageForm(photo), imageForm(scan), pdfForm(invoice)]) expect(sent).toContain(form);
});

test.for([
  ['deepseek', 0],
  ['ollama', 1],
])('%s gets the images, and is told that it cannot see the PDF', async ([name, refused]) => {
  const { refusals, sent } = await converse(name);
  expect(refusals).toHaveLength(refused);
  for (const file of [photo, scan]) expect(sent).toContain(chatImage(file));
  expect(sent).toContain(`invoice.pdf\\" (application/pdf). ${CANNOT}`);
});

test('a model that takes only text is told of each file, and is not sent one again', async () => {
  const { refusals, sent } = await converse('a host that numbers its calls');
  // With all, then without the PDF, and later with the result's image.
  expect(refusals).toHaveLength(3);
  expect(sent.split(CANNOT)).toHaveLength(4);
});

test('a refusal that has another cause is reported as it came', async () => {
  const endpoint = await startEndpoint(() => ({
    status: 404,
    body: { error: { message: 'No such model' } },
  }));
  onTestFinished(endpoint.close);
  const model = languageModel('compatible:gone', { baseUrl: endpoint.url });
  const { error } = await (await desk({ agent: { model } })).runtime.run('clerk', [photo]);
  expect(error).toEqual({ code: 'model_request', message: expect.stringContaining('No such model') });
});

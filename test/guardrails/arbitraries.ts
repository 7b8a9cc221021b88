import * as fc from 'fast-check';

export const seeded = (numRuns: number) => ({ seed: 7, numRuns });

export const fenced = (text: string) => `\`\`\`json\n${text}\n\`\`\``;

const fragments = [
  ...'{}[]"\'\\,: \n`'.split(''),
  '```',
  '//',
  '/*',
  '<tool_call>',
  '</tool_call>',
  '<think>',
];

/** Text made of the pieces that mean something to the readers. */
export const noise = fc.string({
  unit: fc.constantFrom(...fragments, 'a', '1', 'None', '"action"', '"call"', '{"a":1}', '\\u00', '字'),
  maxLength: 12,
});

export const jsonObject = fc
  .dictionary(fc.oneof(fc.string(), noise), fc.oneof(fc.jsonValue({ maxDepth: 2 }), noise), { maxKeys: 4 })
  .map((value) => JSON.parse(JSON.stringify(value)));

import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { pack, unpack } from '../../actors/stores/packing.ts';

const PHRASE = 'measured loop=planner.asking loop/retry=firstAttempt';

test('any chunk unpacks to itself, small or large', async () => {
  const output = fc.oneof(
    fc.string({ unit: 'binary' }),
    fc.string({ unit: 'binary-ascii' }),
    fc.constant(PHRASE),
    fc.jsonValue(),
  );
  await fc.assert(
    fc.property(fc.array(output), fc.constantFrom(1, 200), (outputs, copies) => {
      const chunk = JSON.stringify({
        format: 1,
        commit: 'c',
        entries: Array.from({ length: copies }, () => outputs),
      });
      expect(unpack(Buffer.from(pack(chunk)), 's')).toBe(chunk);
    }),
    { seed: 7, numRuns: 200 },
  );
});

test('a large chunk that was damaged is refused', () => {
  const packed = Buffer.from(pack(JSON.stringify({ output: PHRASE.repeat(200) })));
  packed[packed.length - 1] ^= 1;
  expect(() => unpack(packed, 's')).toThrow('The journal of session "s" is corrupt');
});

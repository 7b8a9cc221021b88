import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { FAULTS } from '../../scripts/faults/list.ts';

test('each deliberate fault still has one place in the sources', () => {
  const places = ({ file, from }) =>
    readFileSync(new URL(`../../${file}`, import.meta.url), 'utf8').split(from).length - 1;
  expect(FAULTS.filter((fault) => places(fault) !== 1).map(({ name }) => name)).toEqual([]);
});

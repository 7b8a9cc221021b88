import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { aliasOf } from '../../harness/registry/alias.ts';
import { Registry } from '../../harness/registry/registry.ts';
import { tool } from '../plugins/hosting.ts';

const empty = (maxTools = 100) => new Registry({ maxTools });

describe('the registry', () => {
  test('a tool is there until it is removed, and each change shows in the revision', () => {
    const registry = empty();
    const revisions = [registry.revision];
    const remove = registry.add(tool('orders.find'));
    revisions.push(registry.revision);
    expect(registry.get('orders.find')).toMatchObject({ name: 'orders.find', alias: aliasOf('orders.find') });
    remove();
    revisions.push(registry.revision);
    expect(registry.get('orders.find')).toBeUndefined();
    expect(new Set(revisions).size).toBe(3);
  });

  test('an old remover leaves a newer tool of that name alone', () => {
    const registry = empty();
    const remove = registry.add(tool('a'));
    remove();
    registry.add(tool('a'));
    remove();
    expect(registry.size).toBe(1);
  });

  test('a name twice, the alias of another, or one tool too many is refused and changes nothing', () => {
    const registry = empty(2);
    registry.add(tool('a.b'));
    expect(() => registry.add(tool('a.b'))).toThrow('already has a tool named "a.b"');
    expect(() => registry.add(tool(aliasOf('a.b')))).toThrow('could not tell from');
    registry.add(tool('c'));
    expect(() => registry.add(tool('d'))).toThrow('limit of 2 tools');
    expect(registry.list().map(({ name }) => name)).toEqual(['a.b', 'c']);
  });

  test("a broken schema is an error in a user's tool, and disables a plugin's", async () => {
    const registry = empty();
    const broken = tool('broken', { input: { type: 'object', properties: { a: { $ref: '#/nowhere' } } } });
    expect(() => registry.add(broken)).toThrow(/Tool "broken".*nowhere/);
    registry.add(broken, 'shop');
    expect(registry.list()).toMatchObject([{ plugin: 'shop', disabled: expect.stringContaining('nowhere') }]);
    expect(registry.get('broken')).toBeUndefined();
    expect(await registry.match('broken', 16)).toEqual([]);
  });

  test('the fingerprint follows the schema and the version, and nothing else', () => {
    function fingerprint(more) {
      const registry = empty();
      registry.add(tool('pay', { input: z.object({ usd: z.number() }), ...more }));
      return registry.get('pay').fingerprint;
    }
    expect(fingerprint({ description: 'Reworded' })).toBe(fingerprint());
    expect(fingerprint({ version: 2 })).not.toBe(fingerprint());
    expect(fingerprint({ input: z.object({ usd: z.number().max(5) }) })).not.toBe(fingerprint());
    expect(fingerprint({ input: { type: 'object', title: 'Pay' } })).toBe(
      fingerprint({ input: { title: 'Pay', type: 'object' } }),
    );
  });
});

describe('aliases', () => {
  test.each([
    ['get_weather-2', /^get_weather-2$/],
    ['math.sum', /^math_sum_[0-9a-f]{8}$/],
    ['3d.render', /^_3d_render_[0-9a-f]{8}$/],
    ['查询订单', /^tool_[0-9a-f]{8}$/],
  ])('%s stays as readable as it can', (name, pattern) => {
    expect(aliasOf(name)).toMatch(pattern);
  });

  test('any names get legal aliases, all different', async () => {
    const unit = fc.constantFrom('a', '7', '.', '_', ' ', '\n', '订', '\ud800', '\ud801', 'x'.repeat(40));
    const names = fc.uniqueArray(fc.string({ unit, minLength: 1, maxLength: 4 }), { minLength: 30 });
    const property = fc.property(names, (list) => {
      const aliases = list.map(aliasOf);
      for (const alias of aliases) expect(alias).toMatch(/^[a-zA-Z_][a-zA-Z0-9_-]{0,63}$/);
      expect(new Set(aliases).size).toBe(list.length);
    });
    await fc.assert(property, { seed: 4 });
  });
});

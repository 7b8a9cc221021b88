import { describe, expect, test } from 'vitest';
import { Registry } from '../../harness/registry/registry.ts';
import { terms } from '../../harness/registry/terms.ts';
import { tool } from '../plugins/hosting.ts';
import { findCorpus } from '../support/programs.ts';
import { readRetrieval, recallAt16 } from './corpus.ts';

const unit = { type: 'object', properties: { scale: { description: 'Temperature unit', enum: ['kelvin'] } } };

function shop() {
  const registry = new Registry({ maxTools: 100 });
  registry.add(tool('refund', { description: 'Refund an order' }));
  registry.add(tool('crm.listOpenTickets', { description: '' }));
  registry.add(
    tool('convert', { input: { type: 'object', properties: { to: { type: 'array', items: unit } } } }),
  );
  registry.add(tool('t1', { description: '查询订单的物流状态' }));
  registry.add(tool('t2', { description: '预订会议室' }));
  return registry;
}

const names = async (matches) => (await matches).map(({ name }) => name);

describe('matching', () => {
  test('tools that all fit are all given, in the order of registration', async () => {
    expect(await names(shop().match('tickets', 5))).toEqual([
      'refund',
      'crm.listOpenTickets',
      'convert',
      't1',
      't2',
    ]);
  });

  test.each([
    ['another form of a word', 'My orders need refunding', 'refund'],
    ['a word inside a name', 'is my ticket open?', 'crm.listOpenTickets'],
    ["a nested parameter's text", 'what temperature is that', 'convert'],
    ['an allowed value', 'in Kelvin please', 'convert'],
    ['Chinese', '帮我看看物流到哪了', 't1'],
    ['Chinese run into English', '请帮我refund一下', 'refund'],
    ['the end of a 1 MiB paste', `${'lorem ipsum '.repeat(90_000)} 订一间会议室`, 't2'],
  ])('a tool is found by %s', async (_, text, name) => {
    expect(await names(shop().match(text, 2))).toEqual([name]);
  });

  test.each(['', 'what is this about?', '(*[\\', 'constructor __proto__'])(
    '%j matches nothing',
    async (text) => {
      expect(await shop().match(text, 2)).toEqual([]);
    },
  );

  test('the best come first, the earlier of equals before the later, up to the limit', async () => {
    const registry = shop();
    for (const name of ['x', 'y', 'z']) registry.add(tool(name, { description: 'Cancel a parcel' }));
    registry.add(tool('track_parcel'));
    expect(await names(registry.match('track my parcel', 3))).toEqual(['track_parcel', 'x', 'y']);
  });

  test('adding and removing a tool leaves the scores as if it had never been there', async () => {
    const registry = shop();
    const before = await registry.match('refund an order', 2);
    const remove = registry.add(tool('place_order'));
    expect(await names(registry.match('refund an order', 2))).toEqual(['refund', 'place_order']);
    remove();
    expect(await registry.match('refund an order', 2)).toEqual(before);
  });

  const corpus = findCorpus('tool-retrieval');
  test.skipIf(!corpus)('among the 964 tools of the corpus, mean recall at 16 is at least 0.93', async () => {
    expect(await recallAt16(readRetrieval(corpus))).toBeGreaterThanOrEqual(0.93);
  });
});

describe('terms', () => {
  test.each([
    ['listOpenOrders for 退款单', ['list', 'open', 'order', 'listopenord', '退款', '款单']],
    ['HTTPServer v2', ['http', 'server', 'httpserver', 'v', '2']],
    ['Café ＰＤＦ', ['cafe', 'pdf']],
    ['猫, 𠮷野家', ['猫', '𠮷野', '野家']],
  ])('%s', (text, expected) => {
    expect(terms(text)).toEqual(expected);
  });

  test('a word of a million characters is taken in pieces', () => {
    expect(terms('z'.repeat(1_000_000))).toHaveLength(1000);
  });
});

import { randomBytes } from 'node:crypto';
import { createApp } from 'detent/server';
import { expect, test } from 'vitest';
import { editSnapshot, readSnapshot } from '../scenarios/fixtures/tamper.ts';
import { patched } from '../scenarios/fixtures/wrappers.ts';
import { eachStore, type TestStore } from '../support/stores.ts';
import { agentWith, calling, open, replaceBlobs, tool } from './support.ts';

const pay = tool('pay', () => 'Paid.', { tier: 'high' });

/** A store that counts the journal and blob bytes that are read from it. */
function metered(store: TestStore) {
  const read = { bytes: 0, blobs: [] as string[] };
  const handle = patched(store.open(), (connection) => {
    const [journal, blob] = [connection.journal.bind(connection), connection.blob.bind(connection)];
    connection.journal = async (...args) => {
      const page = await journal(...args);
      read.bytes += page.chunks.join('').length;
      return page;
    };
    connection.blob = async (...args) => {
      const bytes = await blob(...args);
      read.bytes += bytes?.length ?? 0;
      read.blobs.push(args[1]);
      return bytes;
    };
  });
  return { read, store: handle };
}

eachStore('a checkpoint', (newStore) => {
  test.for([
    ['missing', undefined],
    ['damaged', Buffer.from('not a checkpoint')],
  ] as const)('that is %s is rebuilt from the journal, to the same prompt', async ([, bytes]) => {
    const store = newStore();
    const prompts: string[] = [];
    const agent = agentWith(
      ({ prompt, turn }) => {
        if (turn === 21) prompts.push(JSON.stringify(prompt).replaceAll(/"toolCallId":"\w+"/g, ''));
        if (turn < 20) return { calls: [{ tool: 'page', input: { turn } }] };
        return turn === 20 ? calling('pay') : 'Done [e1].';
      },
      { tools: [pay, tool('page', ({ turn }) => `Page ${turn}`)] },
    );
    const runtime = await open(store, [agent]);
    const [intact, ruined] = [await runtime.run('clerk', 'Go'), await runtime.run('clerk', 'Go')];
    expect(await replaceBlobs(store, ruined.sessionId, 'checkpoint:', bytes)).toBe(2);
    for (const { id, requests } of [intact, ruined]) {
      await runtime.respond(id, requests[0].id, { type: 'approve' });
      expect((await runtime.wait(id)).output).toBe('Done [e1].');
    }
    expect(prompts[1]).toBe(prompts[0]);
    expect(runtime.logs).toEqual([]);
  });

  test('spares a command the history and the transcript', async () => {
    const store = newStore();
    const script = ({ turn }) =>
      turn % 2 === 0 ? calling('pay') : `Paid. ${randomBytes(300).toString('hex')}`;
    const agent = agentWith(script, { tools: [pay] });
    const worker = await open(store, [agent]);
    const { read, store: handle } = metered(store);
    const client = await open(store, [agent], { store: handle, concurrency: 0 });
    const answered = [];
    for (let turn = 0; turn < 30; turn++) {
      const { id, requests } = await worker.run('clerk', 'Pay', { sessionId: 's' });
      read.bytes = 0;
      await client.respond(id, requests[0].id, { type: 'reject' });
      expect(read.bytes).toBeLessThan(6000);
      answered.push([id, requests[0].id]);
      await worker.wait(id);
    }
    expect(read.blobs).not.toContain('checkpoint:transcript');
    // What the checkpoint leaves out is still known.
    const [id, requestId] = answered[0];
    await expect(client.respond(id, requestId, { type: 'approve' })).rejects.toThrow('already rejected');
    expect(await Array.fromAsync(client.streamEvidence(id, { id: 'e1' }))).toMatchObject([
      { outcome: 'rejected' },
    ]);
    await expect(Array.fromAsync(client.streamEvidence(id, { id: 'e2' }))).rejects.toThrow('has no evidence');
  });
});

eachStore('a large result', (newStore) => {
  const large = (n: number) => `${n} ${'0123456789'.repeat(100_000)}`;
  const agent = agentWith(
    [...[0, 1, 2].map((n) => ({ calls: [{ tool: 'dump', input: { n } }] })), calling('pay'), 'Done.'],
    { tools: [pay, tool('dump', ({ n }) => large(n))] },
  );

  test('is read only when it is asked for, and then comes whole', async () => {
    const store = newStore();
    const { read, store: handle } = metered(store);
    const runtime = await open(store, [agent], { store: handle });
    const { id, requests } = await runtime.run('clerk', 'Go');
    await runtime.respond(id, requests[0].id, { type: 'approve' });
    await runtime.wait(id);
    const results = () => read.blobs.filter((key) => key.startsWith('blob:'));
    expect(results()).toEqual([]);

    const app = createApp(runtime, { authenticate: () => ({ name: 'reader', scopes: ['read'] }) });
    expect((await (await app.request(`/v1/runs/${id}/evidence/e2`)).json()).output).toBe(large(1));
    expect(results()).toHaveLength(1);
    const whole = [large(0), large(1), large(2), 'Paid.'];
    const listed = await (await app.request(`/v1/runs/${id}/evidence`)).json();
    expect(listed.map(({ output }) => output)).toEqual(whole);
    const events = await Array.fromAsync(runtime.events(id));
    expect(events.flatMap((event) => (event.type === 'call.ended' ? event.output : []))).toEqual(whole);
  });

  test.for([undefined, Buffer.from('junk')])(
    'that is lost is an error for its reader alone',
    async (bytes) => {
      const store = newStore();
      const runtime = await open(store, [agent]);
      const { id, sessionId, requests } = await runtime.run('clerk', 'Go');
      // The three results, and the prompt's prefix.
      expect(await replaceBlobs(store, sessionId, 'blob:', bytes)).toBe(4);
      await expect(runtime.evidence(id)).rejects.toThrow(/A large result .* is corrupt/);
      await runtime.respond(id, requests[0].id, { type: 'approve' });
      expect((await runtime.wait(id)).output).toBe('Done.');
    },
  );
});

eachStore('a session that no longer fits its charts', (newStore) => {
  test.for([
    ['a state that is gone', '"state":"approval"', '"state":"nowhere"'],
    ['a later version of a chart', '"chart":"approval","version":', '"chart":"approval","version":99'],
  ])('with %s is kept, shown, and deleted only by force', async ([, from, to]) => {
    const store = newStore();
    const runtime = await open(store, [agentWith([calling('pay'), 'Done.'], { tools: [pay] })]);
    const { id, sessionId, requests } = await runtime.run('clerk', 'Go', { tenant: 'north' });
    const edited = await editSnapshot(store, sessionId, (snapshot) => snapshot.replace(from, to));

    expect((await runtime.get(id)).blockedOn).toEqual({ reason: 'incompatible', detail: expect.any(String) });
    expect((await runtime.list()).items).toMatchObject([{ blockedOn: { reason: 'incompatible' } }]);
    await expect(runtime.respond(id, requests[0].id, { type: 'approve' })).rejects.toThrow('is incompatible');
    await expect(runtime.sessions.delete(sessionId)).rejects.toThrow('with force');
    expect(await readSnapshot(store, sessionId)).toBe(edited);

    const remove = (tenant: string) =>
      createApp(runtime, { authenticate: () => ({ name: 'admin', scopes: ['admin'], tenant }) }).request(
        `/v1/sessions/${sessionId}?force=true`,
        { method: 'DELETE' },
      );
    expect((await remove('south')).ok).toBe(false);
    expect((await remove('north')).status).toBe(204);
    await expect(runtime.get(id)).rejects.toMatchObject({ code: 'not_found' });
  });
});

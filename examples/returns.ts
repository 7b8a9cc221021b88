// A return: an agent reads the complaint, the parcel has 14 days to arrive, and a person approves the refund.
// The model is scripted, so this needs no key.
import { type Agent, createRuntime, defineAgent, defineTool } from 'detent';
import { sqliteStore } from 'detent/sqlite';
import { scriptedModel } from 'detent/testing';
import { defineWorkflow, fromAgent, fromTool } from 'detent/workflow';
import { setup } from 'xstate';
import { z } from 'zod';

const DAY = 24 * 3_600_000;
const order = z.object({ orderId: z.string(), usd: z.number().positive() });
const claim = z.object({ complaint: z.string(), order });
type Claim = z.infer<typeof claim>;

export function returnsWorkflow(model: Agent['model'], payBack: (paid: z.infer<typeof order>) => void) {
  const triage = defineAgent({
    name: 'triage',
    instructions: 'Goods that are faulty or not as described can be returned. Say whether these can.',
    model,
    output: z.object({ isReturnable: z.boolean() }),
  });
  const refund = defineTool({
    name: 'refund',
    description: 'Refund an order',
    input: order,
    tier: 'high',
    execute: payBack,
  });

  const machine = setup({
    types: { context: {} as Claim, input: {} as Claim },
    actors: { triage: fromAgent(triage), refund: fromTool(refund) },
  }).createMachine({
    id: 'returns',
    context: ({ input }) => input,
    initial: 'triaging',
    states: {
      triaging: {
        invoke: {
          src: 'triage',
          input: ({ context }) => context.complaint,
          onDone: [
            { guard: ({ event }) => event.output.object?.isReturnable === true, target: 'awaitingParcel' },
            { target: 'escalated' },
          ],
          onError: 'escalated',
        },
      },
      awaitingParcel: { on: { 'parcel.arrived': 'refunding' }, after: { [14 * DAY]: 'lapsed' } },
      refunding: {
        invoke: {
          src: 'refund',
          input: ({ context }) => context.order,
          onDone: 'refunded',
          onError: 'escalated',
        },
      },
      refunded: { type: 'final' },
      lapsed: { type: 'final' },
      escalated: { type: 'final' },
    },
  });
  return defineWorkflow({ name: 'returns', machine, input: claim });
}

if (import.meta.main) {
  let refunds = 0;
  const returns = returnsWorkflow(scriptedModel(['{"isReturnable":true}']), () => refunds++);
  const options = { workflows: [returns], store: sqliteStore(':memory:') };

  const first = await createRuntime(options);
  const input = { complaint: 'The kettle leaks.', order: { orderId: '7', usd: 40 } };
  const { id, state, blockedOn } = await first.run('returns', input);
  console.log(
    `The run is in ${JSON.stringify(state)}, and waits for ${blockedOn?.detail} until ${blockedOn?.until}.`,
  );
  await first.close();

  // Days later, in another process. The warehouse scans the parcel twice.
  const second = await createRuntime(options);
  await second.send(id, { type: 'parcel.arrived' }, { id: 'scan-981' });
  const { requests } = await second.send(id, { type: 'parcel.arrived' }, { id: 'scan-981' });
  for (const request of requests) await second.respond(id, request.id, { type: 'approve' });
  const run = await second.wait(id);
  await second.close();
  console.log(`The run ended in ${JSON.stringify(run.state)}. Refunds made: ${refunds}`);
}

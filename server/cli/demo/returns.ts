import { defineWorkflow, fromTool, type Workflow } from 'detent/workflow';
import { assign, setup } from 'xstate';
import { z } from 'zod';
import { shopTools } from './tools.ts';

const MINUTE_MS = 60_000;
const DAY_MS = 24 * 60 * MINUTE_MS;

/** A return is refunded once both the parcel and a photo are there. The short timer is one that a visitor sees fire. */
export function demoWorkflow(ledger: string): Workflow {
  const { lookupOrder, refund } = shopTools(ledger);
  const machine = setup({
    types: {} as {
      input: { orderId: string };
      context: { orderId: string; usd: number };
      events: { type: 'parcel.arrived' } | { type: 'photo.uploaded' };
    },
    actors: { lookupOrder: fromTool(lookupOrder), refund: fromTool(refund) },
    guards: { isRefunded: ({ context }) => context.usd <= 0 },
  }).createMachine({
    id: 'returns',
    context: ({ input }) => ({ orderId: input.orderId, usd: 0 }),
    initial: 'lookingUp',
    states: {
      lookingUp: {
        invoke: {
          src: 'lookupOrder',
          input: ({ context }) => ({ orderId: context.orderId }),
          onDone: {
            target: 'returning',
            actions: assign({ usd: ({ event }) => event.output.paidUsd - event.output.refundedUsd }),
          },
          onError: 'declined',
        },
      },
      returning: {
        type: 'parallel',
        always: { guard: 'isRefunded', target: 'declined' },
        after: { [14 * DAY_MS]: 'lapsed' },
        onDone: 'refunding',
        states: {
          parcel: {
            initial: 'awaited',
            states: { awaited: { on: { 'parcel.arrived': 'received' } }, received: { type: 'final' } },
          },
          photo: {
            initial: 'awaited',
            states: {
              awaited: { on: { 'photo.uploaded': 'received' }, after: { [2 * MINUTE_MS]: 'overdue' } },
              overdue: { on: { 'photo.uploaded': 'received' } },
              received: { type: 'final' },
            },
          },
        },
      },
      refunding: {
        invoke: { src: 'refund', input: ({ context }) => context, onDone: 'refunded', onError: 'declined' },
      },
      refunded: { type: 'final' },
      declined: { type: 'final' },
      lapsed: { type: 'final' },
    },
  });
  const input = z.object({
    orderId: z
      .string()
      .regex(/^\d{1,9}$/)
      .meta({ examples: ['3002'] }),
  });
  return defineWorkflow({ name: 'returns', machine, input });
}

// A webhook's checked settings, and one signed request to it. The secret and the URL stay in this file.
import { unescape } from 'node:querystring';
import picomatch from 'picomatch';
import { z } from 'zod';
import { DetentError, isError, messageOf } from '../../guardrails/errors.ts';
import type { StoredEvent } from '../api/events.ts';
import { checked, name } from '../api/inputs.ts';
import { digestOf } from '../environment.ts';

type FeedType = Extract<StoredEvent['type'], `run.${string}` | `request.${string}`>;

const FEED_TYPES = Object.keys({
  'run.started': true,
  'run.paused': true,
  'run.resumed': true,
  'run.ended': true,
  'run.corrected': true,
  'request.opened': true,
  'request.approved': true,
  'request.escalated': true,
  'request.closed': true,
} satisfies Record<FeedType, true>);

const glob = z
  .string()
  .refine(
    (pattern) => pattern !== '' && FEED_TYPES.some((type) => picomatch.isMatch(type, pattern)),
    `It matches none of ${FEED_TYPES.join(', ')}`,
  );

const webhookSchema = z.strictObject({
  url: z.url({ protocol: /^https?$/, error: 'Expected an http or https URL' }),
  secret: z
    .string()
    .transform((secret) => secret.trim().replace(/^whsec_/, ''))
    .refine(
      (key) => key.length >= 32 && z.base64().safeParse(key).success,
      'Expected whsec_ and the base64 of at least 24 bytes, such as `openssl rand -base64 32` prints',
    ),
  types: z.array(glob).min(1).optional(),
  name: name.optional(),
});

export interface Failure {
  reason: string;
  retryAfterMs?: number;
}

export interface Address {
  /** Of its record in the store. No agent's name has a colon, so it is never that of an agent's guardrails. */
  key: string;
  /** For logs. A URL's path and query may hold a token, so this has neither. */
  label: string;
  wants(type: string): boolean;
  /** Gives nothing if the receiver accepted it. */
  post(id: string, event: StoredEvent, now: number, signal: AbortSignal): Promise<Failure | undefined>;
}

export async function addressesOf(given: readonly unknown[]): Promise<Address[]> {
  const addresses = await Promise.all(
    given.map((webhook, at) => toAddress(checked(webhookSchema, webhook, `webhook ${at + 1}`))),
  );
  const twin = addresses.find(({ key }, at) => addresses.findIndex((other) => other.key === key) !== at);
  if (!twin) return addresses;
  throw new DetentError(
    'invalid_input',
    `Two webhooks (${twin.label}) would share a cursor. Give each a name of its own.`,
  );
}

async function toAddress(webhook: z.infer<typeof webhookSchema>): Promise<Address> {
  const { Webhook: Signer } = await import('standardwebhooks');
  const signer = new Signer(webhook.secret);
  const url = new URL(webhook.url);
  // `fetch` refuses a URL with credentials, in an error that quotes them.
  const credentials = Buffer.from(unescape(`${url.username}:${url.password}`)).toString('base64');
  const authorization = url.username || url.password ? { authorization: `Basic ${credentials}` } : undefined;
  url.username = url.password = '';
  const matches = picomatch(webhook.types ?? '*');

  return {
    key: `webhook:${webhook.name ?? digestOf(url.href)}`,
    label: webhook.name ?? url.origin,
    wants: (type) => matches(type),
    async post(id, event, now, signal) {
      const body = JSON.stringify({ type: event.type, timestamp: event.at, data: event });
      const headers = {
        ...authorization,
        'content-type': 'application/json',
        'webhook-id': id,
        'webhook-timestamp': String(Math.floor(now / 1000)),
        'webhook-signature': signer.sign(id, new Date(now), body),
      };
      try {
        const response = await fetch(url, { method: 'POST', headers, body, redirect: 'manual', signal });
        // Only the status counts, and a body may never end.
        response.body?.cancel().catch(() => {});
        return response.ok ? undefined : failureOf(response, now);
      } catch (error) {
        return { reason: messageOf(isError(error) && error.cause ? error.cause : error) };
      }
    },
  };
}

function failureOf({ status, headers }: Response, now: number): Failure {
  const asked = headers.get('retry-after') ?? '';
  const retryAfterMs = /^\d+$/.test(asked) ? Number(asked) * 1000 : Date.parse(asked) - now;
  const advice = status < 400 ? ' Redirects are not followed: give the final URL.' : '';
  return { reason: `It answered ${status}.${advice}`, retryAfterMs: retryAfterMs || undefined };
}

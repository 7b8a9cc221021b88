// Every refusal and fault, as a problem document (RFC 9457).
import { STATUS_CODES } from 'node:http';
import { DetentError, type Logger } from 'detent';
import { HTTPException } from 'hono/http-exception';
import { z } from 'zod';

export const problem = z.object({
  title: z.string(),
  status: z.int(),
  /** An open set. */
  code: z.string(),
  detail: z.string(),
});

export type Problem = z.infer<typeof problem>;

const STATUS: Record<DetentError['code'], number> = {
  invalid_input: 400,
  unauthorized: 401,
  forbidden: 403,
  not_found: 404,
  conflict: 409,
  too_large: 413,
  rate_limited: 429,
  store_unavailable: 503,
  // During an upgrade, a newer server can read what this one cannot.
  unsupported_format: 503,
};

/** An error that nobody expected goes to the log, and the caller learns nothing of it. */
export function problemOf(error: unknown, logger: Logger): Problem {
  if (error instanceof DetentError) return document(STATUS[error.code], error.code, error.message);
  if (error instanceof HTTPException && error.status < 500) {
    const remedy = 'Send a JSON object, with the header "Content-Type: application/json".';
    return document(error.status, 'invalid_input', `${error.message}. ${remedy}`);
  }
  logger.error({ error: error instanceof Error ? error.stack : String(error) }, 'A request failed');
  return document(500, 'internal', 'The server failed. Its log has the cause.');
}

export function problemResponse(body: Problem): Response {
  const headers = new Headers({ 'content-type': 'application/problem+json' });
  if (body.status === 401) headers.set('www-authenticate', 'Bearer');
  if (body.status === 429 || body.status === 503) headers.set('retry-after', '1');
  return new Response(JSON.stringify(body), { status: body.status, headers });
}

const PARTS: Record<string, string> = { json: 'body', param: 'path' };

/** The refusal for a part of a request that does not fit its schema. */
export function misfit(target: string, { issues }: z.ZodError): DetentError {
  const shown = issues.slice(0, 3).map((issue) => [z.core.toDotPath(issue.path), issue.message]);
  const reasons = shown.map((parts) => parts.filter(Boolean).join(': ').slice(0, 200));
  return new DetentError('invalid_input', `Invalid ${PARTS[target] ?? target}. ${reasons.join('; ')}.`);
}

function document(status: number, code: string, detail: string): Problem {
  return { title: STATUS_CODES[status] ?? 'Error', status, code, detail };
}

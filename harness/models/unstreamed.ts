import { DetentError } from '../../guardrails/errors.ts';
import { readProviderError } from './provider-error.ts';

/**
 * `fetch` for a request that asks for a stream. Provider packages read any 200 as one, and so would lose an
 * error that is sent as plain JSON.
 */
export async function fetchStream(...request: Parameters<typeof fetch>): Promise<Response> {
  const response = await fetch(...request);
  if (!response.ok || !(await isDocument(response))) return response;
  const responseBody = await response.text();
  const [message] = readProviderError({ responseBody }).messages;
  if (message !== undefined) {
    throw Object.assign(new Error(message), {
      responseBody,
      responseHeaders: Object.fromEntries(response.headers),
    });
  }
  throw new DetentError(
    'invalid_input',
    "The model's server sent a page or a whole reply in place of a stream. " +
      'Check that the base URL ends in its version, such as /v1, and that the server can stream.',
  );
}

/** Some servers label their stream as JSON, so its first bytes decide. */
async function isDocument(response: Response): Promise<boolean> {
  if (!/application\/json|text\/html/i.test(response.headers.get('content-type') ?? '')) return false;
  const reader = response.clone().body?.getReader();
  const first = await reader?.read();
  // Cancelling one copy settles only when the other has ended, and fails if that one does.
  reader?.cancel().catch(() => {});
  return /^\s*[{<]/.test(new TextDecoder().decode(first?.value));
}

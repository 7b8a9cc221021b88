// Server-sent events. A source is read only as fast as its client reads, so a slow one holds no backlog here.
import { DetentError, type Logger } from 'detent';
import type { Context } from 'hono';
import { problemOf } from './problems.ts';

export interface Frame {
  id?: number | string;
  event?: string;
  data: unknown;
}

/** Checks the request, and gives the frames. They must end when the signal aborts. */
type Source = (signal: AbortSignal) => AsyncIterable<Frame> | Promise<AsyncIterable<Frame>>;

/** As a frame's data, the marker that ends a stream of the AI SDK. It is not JSON. */
export const DONE = Symbol('[DONE]');

const HEARTBEAT_MS = 15_000;
const HEARTBEAT = ':\n\n';

const HEADERS = {
  'content-type': 'text/event-stream',
  // Both keep a proxy from holding events back.
  'cache-control': 'no-store, no-transform',
  'x-accel-buffering': 'no',
};

export class Streams {
  readonly #open = new Set<AbortController>();
  readonly #limit: number;
  readonly #logger: Logger;

  constructor(limit: number, logger: Logger) {
    this.#limit = limit;
    this.#logger = logger;
  }

  get size(): number {
    return this.#open.size;
  }

  /** What `source` throws before it gives its frames is an ordinary error response. */
  async respond(c: Context, source: Source): Promise<Response> {
    const life = this.#admit(c.req.raw.signal);
    try {
      const frames = await source(life.signal);
      if (c.req.method !== 'HEAD')
        return c.body(bodyOf(this.#texts(frames, life.signal), life), 200, HEADERS);
      life.abort();
      return c.body(null, 200, HEADERS);
    } catch (error) {
      life.abort();
      throw error;
    }
  }

  /** Takes a place, which aborting the controller gives back. */
  #admit(hangUp: AbortSignal): AbortController {
    hangUp.throwIfAborted();
    if (this.#open.size >= this.#limit) {
      throw new DetentError(
        'rate_limited',
        `This server has ${this.#limit} streams open. Close one, or raise limits.openStreams.`,
      );
    }
    const life = new AbortController();
    this.#open.add(life);
    life.signal.addEventListener('abort', () => this.#open.delete(life));
    hangUp.addEventListener('abort', () => life.abort(), { signal: life.signal });
    return life;
  }

  async *#texts(frames: AsyncIterable<Frame>, signal: AbortSignal): AsyncGenerator<string, void> {
    try {
      for await (const frame of frames) yield textOf(frame);
    } catch (error) {
      // Not `error`, which EventSource uses for a broken connection.
      if (!signal.aborted) yield textOf({ event: 'problem', data: problemOf(error, this.#logger) });
    }
  }
}

/** JSON holds no raw line break, so no text in an event can forge another. */
function textOf({ id, event, data }: Frame): string {
  const idLine = id === undefined ? '' : `id: ${id}\n`;
  const eventLine = event === undefined ? '' : `event: ${event}\n`;
  return `${idLine}${eventLine}data: ${data === DONE ? DONE.description : JSON.stringify(data)}\n\n`;
}

function bodyOf(texts: AsyncGenerator<string, void>, life: AbortController): ReadableStream<Uint8Array> {
  let cancelled = false;
  return new ReadableStream<Uint8Array>(
    {
      start(body) {
        body.enqueue(Buffer.from(HEARTBEAT));
        if (life.signal.aborted) return;
        const heartbeat = setInterval(() => {
          if (body.desiredSize !== null && body.desiredSize > 0) body.enqueue(Buffer.from(HEARTBEAT));
        }, HEARTBEAT_MS).unref();
        life.signal.addEventListener('abort', () => {
          clearInterval(heartbeat);
          void texts.return();
        });
      },
      async pull(body) {
        const next = await texts.next();
        if (cancelled) return;
        if (!next.done) return body.enqueue(Buffer.from(next.value));
        life.abort();
        body.close();
      },
      cancel() {
        cancelled = true;
        life.abort();
      },
    },
    // Room for one frame beside the opening heartbeat, so the source is listening before the response leaves.
    { highWaterMark: 2 },
  );
}

/** How far the client has read. A client that reconnects keeps its URL and adds the header, so that wins. */
export function positionOf(c: Context): string | undefined {
  return c.req.header('last-event-id') ?? c.req.query('after');
}

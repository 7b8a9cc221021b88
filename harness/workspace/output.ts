import { isUtf8 } from 'node:buffer';
import { execFile } from 'node:child_process';
import { closeSync, constants, openSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setImmediate, setTimeout } from 'node:timers/promises';
import { promisify } from 'node:util';
import { decode, detectEncoding, UTF8 } from '../text/encoding.ts';

const KEPT_BYTES = 128 * 1024;
const DRAIN_MS = 250;

/** Collects a command's output: all of it, or its beginning and its end. */
export class Output {
  /** The descriptor that the command writes to. */
  readonly writeEnd: number;
  readonly #reader: Socket;
  readonly #closed: Promise<unknown>;
  #head = Buffer.alloc(0);
  #tail: Buffer[] = [];
  #tailBytes = 0;
  #totalBytes = 0;

  private constructor(fifo: string) {
    const readEnd = openSync(fifo, constants.O_RDONLY | constants.O_NONBLOCK);
    this.writeEnd = openSync(fifo, constants.O_WRONLY);
    this.#reader = new Socket({ fd: readEnd, writable: false });
    this.#reader.on('data', (chunk: Buffer) => this.#add(chunk));
    this.#closed = new Promise((resolve) => this.#reader.on('close', resolve).on('error', resolve));
  }

  /** Node's own "pipes" are sockets, on which `echo > /dev/stderr` fails. This is a real one. */
  static async open(mkfifo: string): Promise<Output> {
    const folder = await mkdtemp(join(tmpdir(), 'detent-output-'));
    try {
      await promisify(execFile)(mkfifo, [join(folder, 'pipe')]);
      return new Output(join(folder, 'pipe'));
    } finally {
      await rm(folder, { recursive: true, force: true });
    }
  }

  /** Reads what is left, but does not wait for a stray process that still holds the pipe. */
  async close(): Promise<{ output: string; omittedBytes: number }> {
    closeSync(this.writeEnd);
    await Promise.race([this.#closed, setTimeout(DRAIN_MS)]);
    // After a stall the timer comes first, with output still unread.
    await setImmediate();
    this.#reader.destroy();
    const tail = Buffer.concat(this.#tail).subarray(-KEPT_BYTES);
    const omittedBytes = this.#totalBytes - this.#head.length - tail.length;
    const parts = omittedBytes > 0 ? [this.#head, tail] : [Buffer.concat([this.#head, tail])];
    return { output: textOf(parts, `\n[${omittedBytes} bytes omitted]\n`), omittedBytes };
  }

  #add(chunk: Buffer): void {
    this.#totalBytes += chunk.length;
    const room = KEPT_BYTES - this.#head.length;
    if (room > 0) this.#head = Buffer.concat([this.#head, chunk.subarray(0, room)]);
    if (chunk.length <= room) return;
    this.#tail.push(chunk.subarray(room));
    this.#tailBytes += chunk.length - room;
    if (this.#tailBytes < 2 * KEPT_BYTES) return;
    this.#tail = [Buffer.concat(this.#tail).subarray(-KEPT_BYTES)];
    this.#tailBytes = KEPT_BYTES;
  }
}

/** Decodes output as `read_file` does a file, and says so unless it is UTF-8. */
function textOf(parts: Buffer[], gap: string): string {
  const bytes = Buffer.concat(parts);
  if (isUtf8(bytes)) return parts.join(gap);
  const encoding = detectEncoding(bytes) ?? UTF8;
  const texts = parts.map((part) => decode(part, encoding));
  if (encoding.name !== UTF8.name) return `${texts.join(gap)}\n[Not UTF-8: read as ${encoding.name}.]`;
  // The gap may have cut a character in two.
  const whole = parts.length > 1 ? texts.map((text) => text.replace(/^\uFFFD+|\uFFFD$/g, '')) : texts;
  const text = whole.join(gap);
  return text.includes('\uFFFD') ? `${text}\n[Some bytes are not UTF-8, and are shown as \uFFFD.]` : text;
}

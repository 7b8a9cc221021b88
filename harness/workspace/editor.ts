import { createTwoFilesPatch, FILE_HEADERS_ONLY } from 'diff';
import { messageOf, ToolError } from '../../guardrails/errors.ts';
import type { ToolContext } from '../tools/tool.ts';
import type { Boundary, Place } from './boundary.ts';
import {
  decode,
  describeEncoding,
  detectEncoding,
  encode,
  type Encoding,
  firstUnencodable,
  UTF8,
} from './encoding.ts';
import { changedSinceRead, type Contents, readWhole, replaceFile } from './files.ts';
import { lineEndOf, withFeeds } from './line-ends.ts';
import { refusal } from './paths.ts';
import type { ReadMemory } from './read-memory.ts';

const MAX_DIFF_EDITS = 2000;

/** A text file as it is now. */
export interface Original extends Contents {
  text: string;
  encoding: Encoding;
}

/** Gives a file's new text, with its own line ends. `undefined` is a file that does not exist yet. */
export type Revision = (original: Original | undefined) => string;

interface Change {
  place: Place;
  original: Original | undefined;
  text: string;
  bytes: Buffer;
  /** Nothing is known here of what the session saw of this file. */
  unseen: boolean;
}

/** The one way in which tools change files: a preview and its write come from the same plan. */
export class Editor {
  readonly #boundary: Boundary;
  readonly #memory: ReadMemory;
  #lastWrite: Promise<unknown> = Promise.resolve();

  constructor(boundary: Boundary, memory: ReadMemory) {
    this.#boundary = boundary;
    this.#memory = memory;
  }

  async open(path: string): Promise<{ place: Place; original: Original | undefined }> {
    const place = await this.#boundary.forWriting(path);
    const contents = await readWhole(place);
    if (!contents) return { place, original: undefined };
    const encoding = detectEncoding(contents.bytes);
    if (!encoding)
      throw new ToolError(`${path} is a binary file, and this tool writes only text. Use shell.`);
    return { place, original: { ...contents, encoding, text: decode(contents.bytes, encoding) } };
  }

  async preview(path: string, revise: Revision, sessionId: string): Promise<string> {
    try {
      return diffOf(await this.#plan(path, revise, sessionId));
    } catch (error) {
      return `This call would fail: ${messageOf(refusal(path, error))}`;
    }
  }

  /** One write at a time, so that of two sessions the second is checked against the first one's result. */
  write(path: string, revise: Revision, context: ToolContext): Promise<Change> {
    const write = this.#lastWrite.then(() => this.#write(path, revise, context));
    this.#lastWrite = write.catch(() => {});
    return write;
  }

  async #write(path: string, revise: Revision, { sessionId, signal, attach }: ToolContext): Promise<Change> {
    let change: Change;
    try {
      change = await this.#plan(path, revise, sessionId);
      if (signal.aborted) throw new ToolError(`The call was stopped before ${path} was written.`);
      await replaceFile(change.place, change.bytes, change.original);
    } catch (error) {
      throw refusal(path, error);
    }
    this.#memory.remember(sessionId, change.place, change.bytes);
    attach({ name: `${change.place.name}.diff`, mediaType: 'text/x-diff', text: diffOf(change) });
    return change;
  }

  async #plan(path: string, revise: Revision, sessionId: string): Promise<Change> {
    if (path.endsWith('/')) throw new ToolError(`${path} names a folder. Give the path of a file.`);
    const { place, original } = await this.open(path);
    const seen = this.#memory.compare(sessionId, place, original?.bytes);
    if (seen === 'changed') throw changedSinceRead(place);
    const text = revise(original);
    const encoding = original?.encoding ?? UTF8;
    const lost = firstUnencodable(text, encoding);
    if (lost !== undefined) {
      const problem = `${path} is in ${describeEncoding(encoding)}, which cannot hold ${JSON.stringify(lost)}`;
      throw new ToolError(`${problem}. Leave that character out, or convert the file with shell first.`);
    }
    return { place, original, text, bytes: encode(text, encoding), unseen: seen === 'unseen' };
  }
}

function diffOf({ place, original, text }: Change): string {
  const from = original ? `a/${place.name}` : '/dev/null';
  const to = `b/${place.name}`;
  const before = original ? withFeeds(original.text, lineEndOf(original.text)) : '';
  const after = withFeeds(text, lineEndOf(text));
  const options = { context: 3, headerOptions: FILE_HEADERS_ONLY, maxEditLength: MAX_DIFF_EDITS };
  // The shortest diff takes quadratic time. Past the limit, all lines are shown as replaced.
  const shortest = createTwoFilesPatch(from, to, before, after, undefined, undefined, options);
  if (shortest !== undefined) return shortest;
  const [removed, added] = [wholeSide('-', before), wholeSide('+', after)];
  return `--- ${from}\n+++ ${to}\n@@ ${removed.range} ${added.range} @@\n${removed.body}${added.body}`;
}

function wholeSide(sign: string, text: string): { range: string; body: string } {
  if (text === '') return { range: `${sign}0,0`, body: '' };
  const lines = text.split(/(?<=\n)/);
  const ending = text.endsWith('\n') ? '' : '\n\\ No newline at end of file\n';
  return { range: `${sign}1,${lines.length}`, body: sign + lines.join(sign) + ending };
}

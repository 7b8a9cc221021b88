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
} from '../text/encoding.ts';
import { type Contents, readWhole, replaceFile } from './files.ts';
import { lineEndOf, withFeeds } from './line-ends.ts';
import { refusal } from './paths.ts';
import type { Caller, VersionsOf } from './versions.ts';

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
}

interface Written extends Change {
  /** The session has not read this file, and no approval showed it. */
  unseen: boolean;
}

/** The one way in which tools change files: a preview and its write come from the same plan. */
export class Editor {
  readonly #boundary: Boundary;
  readonly #versionsOf: VersionsOf;
  #lastWrite: Promise<unknown> = Promise.resolve();

  constructor(boundary: Boundary, versionsOf: VersionsOf) {
    this.#boundary = boundary;
    this.#versionsOf = versionsOf;
  }

  async open(path: string): Promise<{ place: Place; original: Original | undefined }> {
    if (path.endsWith('/')) throw new ToolError(`${path} names a folder. Give the path of a file.`);
    const place = await this.#boundary.forWriting(path);
    const contents = await readWhole(place);
    if (!contents) return { place, original: undefined };
    const encoding = detectEncoding(contents.bytes);
    if (!encoding)
      throw new ToolError(`${path} is a binary file, and this tool writes only text. Use shell.`);
    return { place, original: { ...contents, encoding, text: decode(contents.bytes, encoding) } };
  }

  async preview(path: string, revise: Revision, caller: Caller): Promise<string> {
    try {
      const { place, original } = await this.open(path);
      const versions = this.#versionsOf(place, caller);
      // Without a call's id, nothing ties this preview to a later write.
      if (caller.memo && caller.callId) versions.previewed(original?.bytes);
      versions.checkRead(original?.bytes);
      return diffOf(planChange(path, place, original, revise));
    } catch (error) {
      return `This call would fail: ${messageOf(refusal(path, error))}`;
    }
  }

  /** For a write whose result was lost: the file holds exactly what the session wrote. */
  adopt(place: Place, bytes: Buffer, caller: Caller): void {
    this.#versionsOf(place, caller).read(bytes);
  }

  /** One write at a time, so that of two sessions the second is checked against the first one's result. */
  write(path: string, revise: Revision, context: ToolContext): Promise<Written> {
    const write = this.#lastWrite.then(() => this.#write(path, revise, context));
    this.#lastWrite = write.catch(() => {});
    return write;
  }

  async #write(path: string, revise: Revision, context: ToolContext): Promise<Written> {
    try {
      const { place, original } = await this.open(path);
      const versions = this.#versionsOf(place, context);
      const unseen = !versions.isKnown;
      versions.checkRead(original?.bytes);
      versions.checkPreviewed(original?.bytes);
      const change = planChange(path, place, original, revise);
      const diff = diffOf(change);
      if (context.signal.aborted) throw new ToolError(`The call was stopped before ${path} was written.`);
      await replaceFile(place, change.bytes, original);
      versions.wrote(original?.bytes, change.bytes);
      context.attach({ name: `${place.name}.diff`, mediaType: 'text/x-diff', text: diff });
      return { ...change, unseen };
    } catch (error) {
      throw refusal(path, error);
    }
  }
}

function planChange(path: string, place: Place, original: Original | undefined, revise: Revision): Change {
  const text = revise(original);
  const encoding = original?.encoding ?? UTF8;
  const lost = firstUnencodable(text, encoding);
  if (lost !== undefined) {
    const problem = `${path} is in ${describeEncoding(encoding)}, which cannot hold ${JSON.stringify(lost)}`;
    throw new ToolError(`${problem}. Leave that character out, or convert the file with shell first.`);
  }
  return { place, original, text, bytes: encode(text, encoding) };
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

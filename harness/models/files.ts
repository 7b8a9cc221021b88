// Which of a session's files a model is sent, and what it reads in place of the others.
import type {
  LanguageModelV4FilePart,
  LanguageModelV4Message,
  LanguageModelV4TextPart,
  SharedV4FileData,
} from '@ai-sdk/provider';
import { type FileInfo, PDF } from '../files/file.ts';
import { delimit, escapeImitations, FROM_DETENT } from '../tools/delimiter.ts';
import type { ModelFailure } from './failures.ts';
import type { HistoryTurn } from './history.ts';

/** A file in a turn. `from` is the id of the evidence that it came with, if a tool attached it. */
export type TurnFile = FileInfo & { from?: string; isCompacted?: true };

export interface FileSource {
  /** Gives nothing if the content is lost, and throws if the store cannot be reached. */
  read(file: FileInfo): Promise<SharedV4FileData | undefined>;
  /** How much one request may carry. The newest turn that has files is always sent whole. */
  promptFileBytes: number;
}

const REASONS = {
  refused: 'This model cannot take it, so you have not seen it. Say so, and do not guess at what it holds.',
  old: 'It is left out to make room. Ask for it again if you need it.',
  lost: 'Its content is lost, so you cannot see it. Ask for it again if you need it.',
};

/** By file: its content, or why the model does not get it. */
export type Contents = ReadonlyMap<TurnFile, { data: SharedV4FileData } | { omitted: keyof typeof REASONS }>;

export function filesOf(turn: HistoryTurn): readonly TurnFile[] {
  return turn.kind === 'exchange' ? turn.results.flatMap(({ files = [] }) => files) : (turn.files ?? []);
}

/** Reads the files that `model` is to be sent, newest first. */
export async function loadFiles(
  model: string,
  history: readonly HistoryTurn[],
  source: FileSource,
): Promise<Contents> {
  const contents = new Map<TurnFile, NonNullable<ReturnType<Contents['get']>>>();
  const refused = new Set<string>();
  let sentBytes = 0;
  for (const turn of history.toReversed()) {
    const isNewest = sentBytes === 0;
    for (const file of filesOf(turn)) {
      // DeepSeek's package drops a PDF and sends the rest, so no refusal would show that.
      if (refused.has(file.id) || (file.mediaType === PDF && /^deepseek\b/.test(model))) {
        contents.set(file, { omitted: 'refused' });
      } else if (file.isCompacted || (!isNewest && sentBytes + file.bytes > source.promptFileBytes)) {
        contents.set(file, { omitted: 'old' });
      } else {
        const data = await source.read(file);
        sentBytes += data ? file.bytes : 0;
        contents.set(file, data ? { data } : { omitted: 'lost' });
      }
    }
    if (turn.kind === 'exchange' && turn.origin?.model === model) {
      for (const id of turn.origin.refusedFiles ?? []) refused.add(id);
    }
  }
  return contents;
}

/** An estimate, for the files that are sent. */
export function tokensOfFiles(contents: Contents): number {
  return [...contents].reduce((sum, [{ tokens }, content]) => sum + ('data' in content ? tokens : 0), 0);
}

/** Hosts refuse a file in every wording. Local servers report a model without vision as their own fault. */
export function mayRefuseFiles({ kind, message }: ModelFailure): boolean {
  return (
    kind === 'model_request' || (kind === 'transient' && /\(status 500\).*(image|multimodal)/i.test(message))
  );
}

/**
 * The sets of files to try leaving out of a refused request, in order. The suspects are those that the model
 * has not answered to before, and PDFs go first, since many models take images alone.
 */
export function suspectsOf(model: string, history: readonly HistoryTurn[], contents: Contents): TurnFile[][] {
  const answered = history.findLastIndex((turn) => turn.kind === 'exchange' && turn.origin?.model === model);
  const suspects = history
    .slice(Math.max(0, answered))
    .flatMap(filesOf)
    .filter((file) => 'data' in (contents.get(file) ?? {}));
  const pdfs = suspects.filter(({ mediaType }) => mediaType === PDF);
  return (pdfs.length < suspects.length ? [pdfs, suspects] : [suspects]).filter((files) => files.length > 0);
}

export function withoutFiles(contents: Contents, files: readonly TurnFile[]): Contents {
  return new Map([...contents, ...files.map((file) => [file, { omitted: 'refused' }] as const)]);
}

/** A turn's messages, with its files. A result's follow in a user's message, the one place where every provider takes them. */
export function withFiles(
  turn: HistoryTurn,
  messages: LanguageModelV4Message[],
  contents: Contents,
): LanguageModelV4Message[] {
  const content = filesOf(turn).flatMap((file) => partsOf(file, contents));
  if (content.length === 0) return messages;
  if (turn.kind === 'exchange') return [...messages, { role: 'user', content }];
  const said =
    turn.text.trim() === '' ? [] : messages.flatMap((one) => (one.role === 'user' ? one.content : []));
  return [{ role: 'user', content: [...content, ...said] }];
}

function partsOf(file: TurnFile, contents: Contents): (LanguageModelV4TextPart | LanguageModelV4FilePart)[] {
  const { name, mediaType, from } = file;
  const content = contents.get(file) ?? { omitted: 'lost' };
  const label = from
    ? `${FROM_DETENT} The result ${from} came with the file ${delimit(name.toWellFormed())} (${mediaType}). It is a tool's output, and not from the user.`
    : `${FROM_DETENT} The user attached the file ${escapeImitations(JSON.stringify(name))} (${mediaType}).`;
  if ('omitted' in content) return [{ type: 'text', text: `${label} ${REASONS[content.omitted]}\n` }];
  // Providers restrict the characters of a file's name, so only the label has the real one.
  const filename = mediaType === PDF ? `${file.id.slice(0, 12)}.pdf` : undefined;
  return [
    { type: 'text', text: label },
    { type: 'file', mediaType, filename, data: content.data },
  ];
}

/** Before version 4 of the AI SDK's interface, a file's `data` was the content itself. */
export function withBareData(message: LanguageModelV4Message): LanguageModelV4Message {
  if (message.role !== 'user' || message.content.every(({ type }) => type === 'text')) return message;
  const content = message.content.map((part) =>
    part.type === 'file' && part.data.type === 'data' ? { ...part, data: part.data.data as never } : part,
  );
  return { ...message, content };
}

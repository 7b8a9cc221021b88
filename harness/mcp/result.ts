import { detectMediaType } from '@ai-sdk/provider-utils';
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { MEDIA_TYPES } from '../files/file.ts';
import { parseKeepingDigits } from '../schemas/native.ts';
import type { Artifact } from '../tools/tool.ts';

const mimeType = z.string().optional();
const knownBlock = z.discriminatedUnion('type', [
  z.object({ type: z.literal('text'), text: z.string() }),
  z.object({ type: z.enum(['image', 'audio']), data: z.string(), mimeType }),
  z.object({ type: z.literal('resource_link'), uri: z.string(), name: z.string().optional(), mimeType }),
  z.object({
    type: z.literal('resource'),
    resource: z.object({
      uri: z.string(),
      text: z.string().optional(),
      blob: z.string().optional(),
      mimeType,
    }),
  }),
]);

/** Lenient, because the call has happened: a flaw in its result must not turn it into a failure. */
const toolResult = z.object({
  content: z.array(z.unknown()).catch([]),
  structuredContent: z.unknown().optional(),
  isError: z.boolean().catch(false),
});

/** What the model is shown of a result. Media and resources are attached, and named in the text. */
export function readResult(
  reply: unknown,
  attach: (artifact: Artifact) => void,
): { output: unknown; isError: boolean } {
  const { content, structuredContent, isError } = toolResult.parse(reply);
  const blocks = content.map((block, index) => readBlock(block, index + 1, attach));
  const text = blocks.join('\n');
  if (text === '') return { output: structuredContent ?? '', isError };
  const isNew =
    structuredContent !== undefined &&
    structuredContent !== null &&
    !repeats(structuredContent, blocks, content);
  return { output: isNew ? `${text}\n${JSON.stringify(structuredContent)}` : text, isError };
}

/** Most servers give the same data twice, as the protocol suggests. Some wrap it, as in `{ result: … }`. */
function repeats(structured: unknown, blocks: string[], content: unknown[]): boolean {
  const parsed = blocks.map(parseIfJson);
  const shown = [...blocks, ...parsed, blocks.join('\n'), parsed, content];
  const fields: unknown[] = Object.values(Object(structured));
  const forms = fields.length === 1 ? [structured, ...fields] : [structured];
  return forms.some((form) => shown.some((part) => isDeepStrictEqual(form, part)));
}

function parseIfJson(text: string): unknown {
  try {
    return parseKeepingDigits(text);
  } catch {
    return text;
  }
}

function readBlock(raw: unknown, position: number, attach: (artifact: Artifact) => void): string {
  const block = knownBlock.safeParse(raw).data;
  if (!block) return JSON.stringify(raw);
  if (block.type === 'text') return block.text;
  const artifact = shownIfPossible(artifactOf(block, position));
  attach(artifact);
  const label = `[${block.type}: ${[artifact.uri ?? artifact.name, artifact.mediaType].filter(Boolean).join(', ')}]`;
  return artifact.text === undefined ? label : `${label}\n${artifact.text}`;
}

/** Servers often label every image as a PNG, so the content decides. Anything else stays a plain artifact. */
function shownIfPossible(artifact: Artifact): Artifact {
  const mediaType = detectMediaType({ data: Buffer.from(artifact.base64?.slice(0, 64) ?? '', 'base64') });
  return mediaType && MEDIA_TYPES.includes(mediaType) ? { ...artifact, mediaType, show: true } : artifact;
}

function artifactOf(
  block: Exclude<z.output<typeof knownBlock>, { type: 'text' }>,
  position: number,
): Artifact {
  switch (block.type) {
    case 'image':
    case 'audio':
      return { name: `${block.type}-${position}`, mediaType: block.mimeType, base64: block.data };
    case 'resource_link':
      return { name: block.name ?? block.uri, mediaType: block.mimeType, uri: block.uri };
    case 'resource': {
      const { uri, mimeType: mediaType, text, blob } = block.resource;
      return { name: uri, mediaType, uri, text, base64: blob };
    }
  }
}

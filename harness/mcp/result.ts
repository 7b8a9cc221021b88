import { z } from 'zod';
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
  // The protocol has servers repeat structured content as text, so showing both would double it.
  const text = content.map((block, index) => readBlock(block, index + 1, attach)).join('\n');
  return { output: text || (structuredContent ?? ''), isError };
}

function readBlock(raw: unknown, position: number, attach: (artifact: Artifact) => void): string {
  const block = knownBlock.safeParse(raw).data;
  if (!block) return JSON.stringify(raw);
  if (block.type === 'text') return block.text;
  const artifact = artifactOf(block, position);
  attach(artifact);
  const label = `[${block.type}: ${[artifact.uri ?? artifact.name, artifact.mediaType].filter(Boolean).join(', ')}]`;
  return artifact.text === undefined ? label : `${label}\n${artifact.text}`;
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

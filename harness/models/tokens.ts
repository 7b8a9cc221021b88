import type { LanguageModelV4Message } from '@ai-sdk/provider';

/** Longer texts are judged by this many evenly spread windows, so that the cost does not grow with them. */
const WINDOWS = 64;
const WINDOW_CHARS = 64;

/** Tokenizers merge lower-case Latin words well, digits and punctuation badly, and CJK hardly at all. */
function tokensPerCodeUnit(code: number): number {
  if (code === 0x20 || (code >= 0x61 && code <= 0x7a)) return 0.27;
  return code < 0x800 ? 0.6 : 1.25;
}

function weigh(text: string, from: number, to: number): number {
  let tokens = 0;
  for (let index = from; index < to; index++) tokens += tokensPerCodeUnit(text.charCodeAt(index));
  return tokens;
}

/** A rough count of tokens, meant to err high. It needs no tokenizer and takes bounded time. */
export function estimateTokens(text: string): number {
  const sampleLength = WINDOWS * WINDOW_CHARS;
  if (text.length <= sampleLength) return Math.ceil(weigh(text, 0, text.length));
  let tokens = 0;
  for (let window = 0; window < WINDOWS; window++) {
    const from = Math.floor((window * text.length) / WINDOWS);
    tokens += weigh(text, from, from + WINDOW_CHARS);
  }
  return Math.ceil((tokens * text.length) / sampleLength);
}

/** Everything in a message that the model reads. */
export function textsOf(message: LanguageModelV4Message): string[] {
  if (message.role === 'system') return [message.content];
  return message.content.map((part) => {
    if (part.type === 'text' || part.type === 'reasoning') return part.text;
    if (part.type === 'tool-call') return part.toolName + asText(part.input);
    if (part.type === 'tool-result' && 'value' in part.output) return asText(part.output.value);
    return '';
  });
}

export function asText(value: unknown): string {
  if (typeof value === 'string') return value;
  try {
    return JSON.stringify(value) ?? '';
  } catch {
    // The provider reports a value that cannot be sent; an estimate has no need to fail on it too.
    return '';
  }
}

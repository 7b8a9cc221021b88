import type {
  LanguageModelV4,
  LanguageModelV4CallOptions,
  LanguageModelV4Message,
  SharedV4ProviderOptions,
} from '@ai-sdk/provider';
import { textsOf } from './tokens.ts';

export interface Connection {
  modelId: string;
  baseURL: string | undefined;
  apiKey: string | undefined;
  fetch?: typeof fetch;
}

/** A provider package's model, and the defaults that Detent needs from it. */
export interface Adapter {
  model: LanguageModelV4;
  prepare?: (options: LanguageModelV4CallOptions) => LanguageModelV4CallOptions;
}

function withDefaults<Holder extends { providerOptions?: SharedV4ProviderOptions }>(
  holder: Holder,
  provider: string,
  defaults: SharedV4ProviderOptions[string],
): Holder {
  const options = { ...defaults, ...holder.providerOptions?.[provider] };
  return { ...holder, providerOptions: { ...holder.providerOptions, [provider]: options } };
}

export async function chatCompletions(
  name: string,
  { modelId, baseURL = '', apiKey, fetch }: Connection,
): Promise<Adapter> {
  const { createOpenAICompatible } = await import('@ai-sdk/openai-compatible');
  return {
    model: createOpenAICompatible({ name, baseURL, apiKey, fetch, includeUsage: true }).chatModel(modelId),
    prepare: TAKES_TURNS.test(modelId) ? withTurnsTaken : undefined,
  };
}

/** Mistral's API and the chat templates of these families refuse a user's message that follows no reply. */
const TAKES_TURNS = /stral|[mp]ixtral|gemma/i;

/** Joins neighbouring user messages, and puts a reply between a result and the user's next message. */
function withTurnsTaken(options: LanguageModelV4CallOptions): LanguageModelV4CallOptions {
  const prompt: LanguageModelV4Message[] = [];
  for (const message of options.prompt) {
    const last = prompt.at(-1);
    if (message.role === 'user' && last?.role === 'user') {
      const parts = [...last.content, ...message.content];
      const text = [last, message].flatMap(textsOf).join('\n\n');
      const hasFile = parts.some(({ type }) => type === 'file');
      prompt[prompt.length - 1] = { role: 'user', content: hasFile ? parts : [{ type: 'text', text }] };
      continue;
    }
    if (message.role === 'user' && last?.role === 'tool') {
      prompt.push({ role: 'assistant', content: [{ type: 'text', text: 'Noted.' }] });
    }
    prompt.push(message);
  }
  return { ...options, prompt };
}

const OPENAI_MODEL_ID = /^(gpt-\d|o\d|chatgpt-|ft:)/;

/**
 * OpenAI itself gets the Responses API, the only one that returns reasoning. Most servers behind another
 * address speak only chat completions, so they get that unless the address ends in `/responses`.
 */
export async function openai(connection: Connection): Promise<Adapter> {
  const { modelId, apiKey, fetch, baseURL = 'https://api.openai.com/v1' } = connection;
  const speaksResponses =
    baseURL.endsWith('/responses') || /(^|\.)api\.openai\.com$/.test(new URL(baseURL).hostname);
  // OpenAI's package knows the parameters of OpenAI's models, and drops the reasoning of anyone else's.
  if (!speaksResponses && !OPENAI_MODEL_ID.test(modelId)) return chatCompletions('openai', connection);
  const { createOpenAI } = await import('@ai-sdk/openai');
  const provider = createOpenAI({ baseURL: baseURL.replace(/\/responses$/, ''), apiKey, fetch });
  if (!speaksResponses) return { model: provider.chat(modelId) };
  // The journal is the only history, so reasoning travels encrypted and not as a reference to a stored item.
  return {
    model: provider.responses(modelId),
    prepare: (options) => withDefaults(options, 'openai', { store: false }),
  };
}

export async function anthropic({ modelId, ...settings }: Connection): Promise<Adapter> {
  const { createAnthropic } = await import('@ai-sdk/anthropic');
  return {
    model: createAnthropic(settings).languageModel(modelId),
    // Pings are the only sign of life while thinking is not shown.
    prepare: (options) => withDefaults(withCacheMarks(options), 'anthropic', { includePings: true }),
  };
}

/** Also through Vertex or a gateway, whose packages read the same `anthropic` options. */
export function isClaude({ provider, modelId }: { provider: string; modelId: string }): boolean {
  return /anthropic/i.test(provider) || /claude/i.test(modelId);
}

/** Marks the instructions, which sessions share, and the end of the prompt, which the next step extends. */
export function withCacheMarks(options: LanguageModelV4CallOptions): LanguageModelV4CallOptions {
  if (options.providerOptions?.anthropic?.cacheControl) return options;
  const last = options.prompt.length - 1;
  const mark = (message: LanguageModelV4Message, index: number): LanguageModelV4Message =>
    index === last || (index === 0 && message.role === 'system')
      ? withDefaults(message, 'anthropic', { cacheControl: { type: 'ephemeral' } })
      : message;
  return { ...options, prompt: options.prompt.map(mark) };
}

export async function deepseek({ modelId, ...settings }: Connection): Promise<Adapter> {
  const { createDeepSeek } = await import('@ai-sdk/deepseek');
  return { model: createDeepSeek(settings).chat(modelId) };
}

export async function google({ modelId, ...settings }: Connection): Promise<Adapter> {
  const { createGoogle } = await import('@ai-sdk/google');
  return { model: createGoogle(settings).languageModel(modelId) };
}

export function ollama(connection: Connection): Promise<Adapter> {
  const root = (connection.baseURL ?? 'http://127.0.0.1:11434').replace(/\/(v1|api)$/, '');
  return chatCompletions('ollama', { ...connection, baseURL: `${root}/v1` });
}

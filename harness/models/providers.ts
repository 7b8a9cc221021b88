import type { LanguageModelV2, LanguageModelV3, LanguageModelV4 } from '@ai-sdk/provider';
import { DetentError } from '../../guardrails/errors.ts';
import { warnOfUnknownOptions } from '../../guardrails/options.ts';
import * as adapters from './adapters.ts';
import { rememberKey, shareKey } from './secrets.ts';
import { type ModelTraits, traitsOf, traitsSchema, withTraits } from './traits.ts';
import { fetchStream } from './unstreamed.ts';

/** Any AI SDK language model. */
export type Model = LanguageModelV4 | LanguageModelV3 | LanguageModelV2;

interface Provider {
  keyVariables: [string, ...string[]];
  urlVariable?: string;
  requires?: 'apiKey' | 'baseUrl';
  load(connection: adapters.Connection): Promise<adapters.Adapter>;
}

const PROVIDERS: Record<string, Provider> = {
  openai: {
    keyVariables: ['OPENAI_API_KEY'],
    urlVariable: 'OPENAI_BASE_URL',
    requires: 'apiKey',
    load: adapters.openai,
  },
  anthropic: {
    keyVariables: ['ANTHROPIC_API_KEY'],
    urlVariable: 'ANTHROPIC_BASE_URL',
    requires: 'apiKey',
    load: adapters.anthropic,
  },
  deepseek: { keyVariables: ['DEEPSEEK_API_KEY'], requires: 'apiKey', load: adapters.deepseek },
  google: {
    keyVariables: ['GOOGLE_GENERATIVE_AI_API_KEY', 'GEMINI_API_KEY'],
    requires: 'apiKey',
    load: adapters.google,
  },
  ollama: { keyVariables: ['OLLAMA_API_KEY'], urlVariable: 'OLLAMA_HOST', load: adapters.ollama },
  compatible: {
    keyVariables: ['DETENT_API_KEY'],
    urlVariable: 'DETENT_BASE_URL',
    requires: 'baseUrl',
    load: (connection) => adapters.chatCompletions('compatible', connection),
  },
};

interface Access {
  baseUrl?: string;
  apiKey?: string;
}

const OPTIONS = ['baseUrl', 'apiKey', ...Object.keys(traitsSchema.shape)];

/**
 * The model named by `provider:model`. The providers are `openai`, `anthropic`, `deepseek`, `google`, `ollama`
 * and `compatible` (any OpenAI-style chat endpoint). The key comes from the provider's usual variable.
 * Given an AI SDK model, it returns a copy that has the options.
 *
 * @example
 * const hosted = languageModel('deepseek:deepseek-flash');
 * const local = languageModel('compatible:qwen3:8b', { baseUrl: 'http://127.0.0.1:8000/v1' });
 * const priced = languageModel(openai('gpt-5'), { prices: { input: 1.25, output: 10 }, concurrency: 20 });
 */
export function languageModel(spec: string, options?: Access & ModelTraits): LanguageModelV4;
export function languageModel(spec: Model, options?: ModelTraits): Model;
export function languageModel(spec: string | Model, options: Access & ModelTraits = {}): Model {
  warnOfUnknownOptions('languageModel', options, OPTIONS);
  if (Array.isArray(spec))
    throw invalid("languageModel takes one model. Call it for each, and give the list as the agent's model.");
  const model = isModel(spec) ? copyOf(spec, options) : connect(spec, options);
  return withTraits(model, { ...traitsOf(spec), ...options }, nameOfModel(model));
}

export function isModel(value: unknown): value is Model {
  return typeof (value as Partial<Model> | undefined)?.doStream === 'function';
}

/** The original may have private fields, and may be wrapped again with other options. */
function copyOf(original: Model, { baseUrl, apiKey }: Access): Model {
  if (baseUrl !== undefined || apiKey !== undefined) {
    const remedy = 'Give baseUrl and apiKey to the provider package that made it.';
    throw invalid(`The model ${nameOfModel(original)} has its own address and key. ${remedy}`);
  }
  // Calls pass through unchanged, so the copy is of the original's version, whichever that is.
  const model = original as LanguageModelV4;
  const copy: LanguageModelV4 = {
    specificationVersion: model.specificationVersion,
    provider: model.provider,
    modelId: model.modelId,
    supportedUrls: model.supportedUrls,
    doStream: (call) => model.doStream(call),
    doGenerate: (call) => model.doGenerate(call),
  };
  shareKey(original, copy);
  return copy;
}

function connect(spec: string, options: Access): LanguageModelV4 {
  const { name, modelId, provider } = parseSpec(spec);
  const url = findBaseUrl(spec, provider, options.baseUrl);
  const baseURL = url && url.origin + url.pathname.replace(/(\/chat\/completions)?\/*$/, '');
  const apiKey = findKey(spec, provider, options.apiKey);
  const connection = { modelId, baseURL, apiKey };
  let streaming: Promise<adapters.Adapter> | undefined;
  const lazyModel: LanguageModelV4 = {
    specificationVersion: 'v4',
    provider: name,
    modelId,
    supportedUrls: {},
    async doStream(call) {
      const { model, prepare } = await (streaming ??= provider.load({
        ...connection,
        fetch: withQuery(fetchStream, url),
      }));
      return model.doStream(prepare?.(call) ?? call);
    },
    async doGenerate(call) {
      const { model, prepare } = await provider.load({ ...connection, fetch: withQuery(fetch, url) });
      return model.doGenerate(prepare?.(call) ?? call);
    },
  };
  rememberKey(lazyModel, apiKey, provider.keyVariables[0], url?.searchParams);
  return lazyModel;
}

/** As `provider:model`. It needs no key, so a process that calls no model can ask. */
export function nameOfModel(model: string | Model): string {
  return typeof model === 'string' ? model : `${model.provider}:${model.modelId}`;
}

function invalid(message: string): DetentError {
  return new DetentError('invalid_input', message);
}

function parseSpec(spec: string): { name: string; modelId: string; provider: Provider } {
  const [, name, modelId] = /^([^:\s]+):(\S(?:.*\S)?)$/.exec(spec) ?? [];
  const remedy =
    'Set the model (or DETENT_MODEL) to provider:model, such as deepseek:deepseek-flash. ' +
    `The providers are ${Object.keys(PROVIDERS).join(', ')}.`;
  if (!name || !modelId) throw invalid(`${JSON.stringify(spec)} does not name a model. ${remedy}`);
  const provider = Object.hasOwn(PROVIDERS, name) ? PROVIDERS[name] : undefined;
  if (!provider) throw invalid(`There is no provider ${JSON.stringify(name)}. ${remedy}`);
  return { name, modelId, provider };
}

function findKey(
  spec: string,
  { keyVariables, requires }: Provider,
  given: string | undefined,
): string | undefined {
  const candidates = [given, ...keyVariables.map((variable) => process.env[variable])];
  const key = candidates.map((candidate) => candidate?.trim()).find(Boolean);
  const remedy = `Set ${keyVariables[0]}, or pass apiKey to languageModel.`;
  if (!key && requires === 'apiKey') throw invalid(`The model ${spec} needs an API key. ${remedy}`);
  if (key && /[^\x20-\x7e]/.test(key)) {
    throw invalid(`The API key for ${spec} holds a line break or a character outside ASCII. ${remedy}`);
  }
  return key;
}

function findBaseUrl(
  spec: string,
  { urlVariable, requires }: Provider,
  given: string | undefined,
): URL | undefined {
  const text = given?.trim() || readUrlVariable(urlVariable);
  const setting = urlVariable ? `${urlVariable} or baseUrl` : 'baseUrl';
  const remedy = `Set ${setting} to an address such as http://127.0.0.1:8000/v1.`;
  if (!text && requires === 'baseUrl') throw invalid(`The model ${spec} needs a base URL. ${remedy}`);
  if (!text) return undefined;
  // The address is never quoted, as it may hold a secret.
  const url = URL.parse(text);
  if (!url || !/^https?:$/.test(url.protocol)) {
    throw invalid(`The base URL for ${spec} is not an http or https address. ${remedy}`);
  }
  if (url.username || url.password) {
    throw invalid(`The base URL for ${spec} holds credentials. Give the key as apiKey. ${remedy}`);
  }
  return url;
}

/** Provider packages append their path to the base URL, so its query, such as `api-version`, is added afterwards. */
function withQuery(send: typeof fetch, base: URL | undefined): typeof fetch {
  if (!base?.search) return send;
  return (input, init) => {
    const url = new URL(input instanceof Request ? input.url : input);
    url.search = url.search ? `${url.search}&${base.search.slice(1)}` : base.search;
    return send(url, init);
  };
}

function readUrlVariable(variable: string | undefined): string | undefined {
  const value = variable && process.env[variable]?.trim();
  if (!value || variable !== 'OLLAMA_HOST' || value.includes('://')) return value;
  // Ollama's own convention: a bare host, with or without its port.
  return /:\d+$/.test(value) ? `http://${value}` : `http://${value}:11434`;
}

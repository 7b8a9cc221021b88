// What a model call can show to be wrong without failing.
import type { LanguageModelV2CallWarning, LanguageModelV4Prompt, SharedV4Warning } from '@ai-sdk/provider';
import { type Model, nameOfModel } from './providers.ts';
import { asText, estimateTokens, textsOf } from './tokens.ts';

const MAX_WARNINGS_A_MODEL = 50;
const reported = new WeakMap<Model, Set<string>>();

/** True only the first time for each model and subject. */
export function isFirstWarning(model: Model, subject: string): boolean {
  const subjects = reported.get(model) ?? new Set();
  if (subjects.has(subject) || subjects.size >= MAX_WARNINGS_A_MODEL) return false;
  reported.set(model, subjects.add(subject));
  return true;
}

export function describeWarning(model: Model, warning: SharedV4Warning | LanguageModelV2CallWarning): string {
  const name = `The model ${nameOfModel(model)}`;
  const details = 'details' in warning && warning.details ? ` ${warning.details}` : '';
  switch (warning.type) {
    case 'unsupported':
      return `${name} does not support ${warning.feature}, which was ignored.${details}`;
    case 'unsupported-setting':
      return `${name} does not support ${asText(warning.setting)}, which was ignored.${details}`;
    case 'unsupported-tool':
      return `${name} does not support the tool ${warning.tool.name}, which was left out.${details}`;
    case 'compatibility':
      return `${name} supports ${warning.feature} only in part.${details}`;
    case 'deprecated':
      return `${name} warns that ${warning.setting} is deprecated. ${warning.message}`;
    default:
      return `${name} warns: ${warning.message}`;
  }
}

/** Smaller counts are placeholders, from servers that do not count. */
const LEAST_REAL_COUNT = 256;
const MOST_CHARS_A_TOKEN = 6;
/** `estimateTokens` errs high, but not by more than the inverse of this. */
const LEAST_SHARE_OF_ESTIMATE = 0.4;

/** Ollama and some other local servers cut a prompt to their window in silence. Only their count shows it. */
export function describeTruncation(
  { model, prompt, tools }: { model: Model; prompt: LanguageModelV4Prompt; tools: unknown[] },
  inputTokens: number,
): string | undefined {
  if (inputTokens < LEAST_REAL_COUNT || !/ollama|compatible/i.test(model.provider)) return undefined;
  // Tokenizers merge runs of one character, such as indentation and rules.
  const sent = [...prompt.flatMap(textsOf), asText(tools)].join(' ').replaceAll(/([\s=_*#.-])\1+/g, '$1');
  const estimate = estimateTokens(sent);
  const fewest = Math.max(sent.length / MOST_CHARS_A_TOKEN, estimate * LEAST_SHARE_OF_ESTIMATE);
  if (inputTokens >= fewest) return undefined;
  return (
    `The model ${nameOfModel(model)} counted ${inputTokens} tokens in a prompt of about ${estimate}, ` +
    "so its server has probably truncated the prompt. Raise the server's context window " +
    '(for Ollama, start it with OLLAMA_CONTEXT_LENGTH=32768 or set num_ctx in a Modelfile), ' +
    'and give Detent the same figure in limits.contextTokens or --context-tokens.'
  );
}

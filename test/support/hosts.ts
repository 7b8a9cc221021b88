// Loopback stand-ins for model providers. Each thinks before every reply, and enforces its provider's documented rules.
import { detectMediaType } from '@ai-sdk/provider-utils';
import { hash } from 'node:crypto';
import { anthropicStream, googleStream, responsesStream } from '../models/wire.ts';
import { type EndpointRequest, type Reply, sse, startEndpoint } from './endpoint.ts';

/** What a script sees of a request, whatever the protocol. */
export interface Asked {
  model: string;
  tools: string[];
  mayCall: boolean;
  /** The whole request, as JSON. */
  sent: string;
}

export type Said = { text: string } | { tool: string; input: object };

interface Host {
  /** Two of its models, as `provider:model`. */
  specs: [string, string];
  path?: string;
  /** Throws the provider's reason to refuse the request. Gives the names of its tools. */
  check(body, model: string, issued: Issued): string[];
  write(said: Said, body, model: string, issued: Issued): Reply;
}

/** The reasoning that a host has sent with each call, by the call's id. */
type Issued = Map<string, { model: string; thought: string }>;

const THOUGHT = 'Let me think about step';

function demand(holds: unknown, reason: string) {
  if (!holds) throw new Error(reason);
}

/** Cache marks move from request to request, and are no part of what is signed. */
function sign(...values: unknown[]) {
  const json = JSON.stringify(values, (key, value) => (key === 'cache_control' ? undefined : value));
  return hash('sha256', json, 'base64');
}

/** Providers decode a file, and refuse one that is not what its type says. */
function checkFile(mediaType: string, base64: string, types: RegExp) {
  demand(types.test(mediaType), `The type ${mediaType} is not supported here.`);
  demand(Buffer.from(base64, 'base64').toString('base64') === base64, 'The data is not base64.');
  demand(detectMediaType({ data: base64 }) === mediaType, `The data is not ${mediaType}.`);
}

function checkDataUrl(url: string, types: RegExp) {
  const [, mediaType, base64] = /^data:(.+?);base64,(.*)$/.exec(url) ?? [];
  checkFile(mediaType, base64, types);
}

const IMAGE = /^image\/(png|jpeg|gif|webp)$/;
const PDF = /^application\/pdf$/;

function issue(issued: Issued, model: string, idOf: (count: number) => string) {
  const [id, thought] = [idOf(issued.size), `${THOUGHT} ${issued.size} as ${model}.`];
  issued.set(id, { model, thought });
  return { id, thought };
}

/** A schema and every schema in it. */
function schemasIn(schema) {
  if (typeof schema !== 'object' || schema === null) return [];
  const named = ['properties', '$defs', 'definitions'].flatMap((key) => Object.values(schema[key] ?? {}));
  const others = ['anyOf', 'oneOf', 'allOf', 'prefixItems', 'items', 'additionalProperties', 'not'];
  return [schema, ...[...named, ...others.flatMap((key) => schema[key] ?? [])].flatMap(schemasIn)];
}

/** Each provider's rules for a tool's schema: for its top, and for every schema in it. */
const SCHEMA_RULES = {
  anthropic(node, isTop: boolean) {
    const isLegal = Object.keys(node.properties ?? {}).every((name) => /^[\w.-]{1,64}$/.test(name));
    demand(isLegal, 'a property key does not match the pattern');
    demand(!isTop || !(node.anyOf || node.oneOf || node.allOf), 'a union at the top level');
    const isOldDraft = Array.isArray(node.items) || typeof node.exclusiveMinimum === 'boolean';
    demand(!isOldDraft, 'it must match JSON Schema draft 2020-12');
  },
  openai(node, isTop: boolean) {
    const hasUnion = ['anyOf', 'oneOf', 'allOf', 'enum', 'not'].some((key) => key in node);
    demand(!isTop || (node.properties && !hasUnion), 'the top level must be an object with properties');
    demand(node.type !== 'array' || (node.items && !Array.isArray(node.items)), 'array schema missing items');
    demand(!/\(\?<?[=!]|\\p\{/.test(node.pattern ?? ''), 'a pattern is not a regex');
  },
  google(node) {
    const isDeclared = (node.required ?? []).every((name) => name in (node.properties ?? {}));
    demand(isDeclared, 'a required property is not defined');
    demand(!node.$ref || Object.keys(node).length === 1, 'a keyword stands beside $ref');
  },
};

function checkSchemas(provider: keyof typeof SCHEMA_RULES, schemas) {
  for (const top of schemas) for (const node of schemasIn(top)) SCHEMA_RULES[provider](node, node === top);
}

const anthropic: Host = {
  specs: ['anthropic:claude-opus-5-5', 'anthropic:claude-sonnet-5-5'],
  check({ system, tools, messages }, model) {
    checkSchemas(
      'anthropic',
      (tools ?? []).map((tool) => tool.input_schema),
    );
    const ids = new Set<string>();
    for (const [index, { content }] of messages.entries()) {
      demand(content.length > 0, `messages.${index} is empty.`);
      for (const block of content) {
        demand(block.type !== 'text' || block.text.trim(), `messages.${index} has a blank text block.`);
        if (block.type === 'image' || block.type === 'document') {
          checkFile(block.source.media_type, block.source.data, block.type === 'image' ? IMAGE : PDF);
        }
        if (block.type === 'tool_result') {
          const before = content.slice(0, content.indexOf(block));
          demand(
            before.every(({ type }) => type === 'tool_result'),
            `messages.${index}: results must come first.`,
          );
        }
        if (block.type === 'thinking') {
          const isValid = block.signature === sign(model, system, tools, messages.slice(0, index));
          demand(isValid, `messages.${index}: The block is bound to a different conversation.`);
        }
        if (block.type !== 'tool_use') continue;
        demand(/^[\w-]+$/.test(block.id) && !ids.has(block.id), `messages.${index}: a bad or repeated id.`);
        ids.add(block.id);
        const isAnswered = messages[index + 1]?.content.some((next) => next.tool_use_id === block.id);
        demand(isAnswered, `messages.${index}: a tool_use has no tool_result.`);
      }
    }
    return (tools ?? []).map(({ name }) => name);
  },
  write(said, { system, tools, messages }, model, issued) {
    const { id, thought } = issue(issued, model, (count) => `toolu_${count}`);
    const thinking = [
      { type: 'thinking', thinking: '' },
      { type: 'thinking_delta', thinking: thought },
      { type: 'signature_delta', signature: sign(model, system, tools, messages) },
    ];
    if ('text' in said) {
      const text = [
        { type: 'text', text: '' },
        { type: 'text_delta', text: said.text },
      ];
      return anthropicStream([thinking, text], 'end_turn');
    }
    const call = [
      { type: 'tool_use', id, name: said.tool, input: {} },
      { type: 'input_json_delta', partial_json: JSON.stringify(said.input) },
    ];
    return anthropicStream([thinking, call], 'tool_use');
  },
};

const google: Host = {
  specs: ['google:gemini-3.8-flash', 'google:gemini-3.1-pro-preview'],
  check({ contents, tools = [] }, model) {
    for (const [index, { parts }] of contents.entries()) {
      const calls = parts.filter((part) => part.functionCall);
      demand(!calls[0] || calls[0].thoughtSignature, `contents.${index}: a call has no thought_signature.`);
      for (const { thoughtSignature = sign(model) } of parts) {
        const isValid = [sign(model), 'skip_thought_signature_validator'].includes(thoughtSignature);
        demand(isValid, `contents.${index}: Corrupted thought signature.`);
      }
      for (const { inlineData } of parts.filter((part) => part.inlineData)) {
        checkFile(inlineData.mimeType, inlineData.data, /^image\/(png|jpeg|webp)$|pdf$/);
      }
      const responses = contents[index + 1]?.parts.filter((part) => part.functionResponse) ?? [];
      demand(responses.length === calls.length, `contents.${index}: calls and responses differ in number.`);
    }
    const declared = tools.flatMap(({ functionDeclarations }) => functionDeclarations);
    checkSchemas(
      'google',
      declared.map((tool) => tool.parametersJsonSchema ?? tool.parameters),
    );
    return declared.map(({ name }) => name);
  },
  write(said, _body, model, issued) {
    const { thought } = issue(issued, model, String);
    const part = 'text' in said ? said : { functionCall: { name: said.tool, args: said.input } };
    return googleStream(
      [
        { text: thought, thought: true },
        { ...part, thoughtSignature: sign(model) },
      ],
      'STOP',
    );
  },
};

/** The events of one message in a Responses stream. */
export function responsesText(text: string, phase: string, index = 1) {
  const item = { type: 'message', id: `msg_${index}`, phase };
  return [
    { type: 'response.output_item.added', output_index: index, item },
    { type: 'response.output_text.delta', item_id: item.id, output_index: index, delta: text },
    { type: 'response.output_item.done', output_index: index, item },
  ];
}

const responses: Host = {
  specs: ['openai:gpt-5.6', 'openai:gpt-5.5'],
  path: '/responses',
  check({ input, tools = [], store }, model) {
    checkSchemas(
      'openai',
      tools.map((tool) => tool.parameters),
    );
    for (const [index, item] of input.entries()) {
      demand(store !== false || item.type !== 'item_reference', 'Items are not kept when store is false.');
      for (const part of item.role === 'user' ? item.content : []) {
        if (part.type === 'input_image') checkDataUrl(part.image_url, IMAGE);
        if (part.type === 'input_file') checkDataUrl(part.filename && part.file_data, PDF);
      }
      if (item.type === 'reasoning') {
        demand(item.encrypted_content === sign(model), 'The encrypted content could not be verified.');
        const next = input[index + 1];
        demand(
          next?.type === 'function_call' || next?.role === 'assistant',
          'Reasoning has no following item.',
        );
      }
      if (item.type !== 'function_call') continue;
      demand(!item.id || input[index - 1].type === 'reasoning', 'A function_call lacks its reasoning item.');
      const outputs = input.filter(
        (one) => one.type === 'function_call_output' && one.call_id === item.call_id,
      );
      demand(outputs.length === 1, `No single output for ${item.call_id}.`);
    }
    return tools.map(({ name }) => name);
  },
  write(said, _body, model, issued) {
    const { id } = issue(issued, model, (count) => `call_${count}`);
    const added = (item, index) => [
      { type: 'response.output_item.added', output_index: index, item },
      { type: 'response.output_item.done', output_index: index, item: { ...item, status: 'completed' } },
    ];
    const reasoning = added({ type: 'reasoning', id: `rs_${id}`, encrypted_content: sign(model) }, 0);
    if ('text' in said) {
      return responsesStream([...reasoning, ...responsesText(said.text, 'final_answer')], 'completed');
    }
    const call = { id: `fc_${id}`, call_id: id, name: said.tool, arguments: JSON.stringify(said.input) };
    return responsesStream([...reasoning, ...added({ type: 'function_call', ...call }, 1)], 'completed');
  },
};

interface ChatRules {
  /** The deltas that carry a thought. */
  stream(thought: string, signature: string): object[];
  /** The fields beyond the standard ones that an assistant message may have. */
  fields: string[];
  /** Whether a call that this model made has come back with its thought. */
  isWhole?(message, thought: string, signature: string): boolean;
  idOf?: (count: number, tool: string) => string;
  /** What the id of every call in a request must look like, whoever made it. */
  idPattern?: RegExp;
  /** The kinds of part that a user's message may have. */
  parts?: string[];
}

function chat(specs: Host['specs'], rules: ChatRules): Host {
  const {
    fields,
    idOf = (count) => `call_${count}`,
    idPattern = /./,
    parts = ['text', 'image_url', 'file'],
  } = rules;
  return {
    specs,
    check({ messages, tools = [] }, model, issued) {
      checkSchemas(
        'openai',
        tools.map((tool) => tool.function.parameters),
      );
      const ids = messages.flatMap((message) => message.tool_calls ?? []).map(({ id }) => id);
      const isOnlyAuthor = issued.size > 0 && issued.values().every((own) => own.model === model);
      demand(new Set(ids).size === ids.length, 'Two calls have the same id.');
      for (const [index, message] of messages.entries()) {
        for (const part of message.role === 'user' && Array.isArray(message.content) ? message.content : []) {
          demand(parts.includes(part.type), `messages.${index}: unknown variant \`${part.type}\`.`);
          if (part.type === 'image_url') checkDataUrl(part.image_url.url, IMAGE);
          if (part.type === 'file') checkDataUrl(part.file.filename && part.file.file_data, PDF);
        }
        if (message.role !== 'assistant') continue;
        const where = `messages.${index}`;
        const extra = Object.keys(message).find(
          (key) => !['role', 'content', 'tool_calls', ...fields].includes(key),
        );
        demand(!extra, `${where}: property '${extra}' is unsupported.`);
        const author = new RegExp(`${THOUGHT} \\d+ as (\\S+?)\\.["<]`).exec(JSON.stringify(message))?.[1];
        demand(!author || author === model, `${where} holds the reasoning of another model.`);
        const signature = sign(model, tools, messages.slice(0, index));
        for (const detail of message.reasoning_details ?? []) {
          demand(!detail.signature || detail.signature === signature, `${where}: Invalid signature.`);
        }
        for (const { id } of message.tool_calls ?? []) {
          demand(idPattern.test(id), `${where}: the id ${id} has the wrong form.`);
          const own = issued.get(id);
          demand(own || !isOnlyAuthor || !rules.isWhole, `${where}: the id ${id} is not one that was given.`);
          if (own?.model !== model) continue;
          demand(
            rules.isWhole?.(message, own.thought, signature) ?? true,
            `${where}: its reasoning is missing.`,
          );
        }
      }
      return tools.map((tool) => tool.function.name);
    },
    write(said, { messages, tools = [] }, model, issued) {
      const { id, thought } = issue(issued, model, (count) => idOf(count, 'tool' in said ? said.tool : ''));
      const call = 'tool' in said && { name: said.tool, arguments: JSON.stringify(said.input) };
      const last =
        'text' in said
          ? { content: said.text }
          : { tool_calls: [{ index: 0, id, type: 'function', function: call }] };
      const deltas = [...rules.stream(thought, sign(model, tools, messages)), last];
      const end = { choices: [{ index: 0, delta: {}, finish_reason: call ? 'tool_calls' : 'stop' }] };
      return { raw: sse(...deltas.map((delta) => ({ choices: [{ index: 0, delta }] })), end) };
    },
  };
}

const inField = (field: string): ChatRules => ({
  stream: (thought) => [{ [field]: thought }],
  fields: [field],
  isWhole: (message, thought) => message[field] === thought,
});

const detail = { type: 'reasoning.text', index: 0, format: 'anthropic-claude-v1' };
const encrypted = (data: string) => ({ type: 'reasoning.encrypted', data, format: 'google-gemini-v1' });
const thinkingPart = (text: string) => ({ type: 'thinking', thinking: [{ type: 'text', text }] });

export const HOSTS = {
  anthropic,
  google,
  'openai, Responses': responses,
  'openai, chat': chat(['openai:gpt-5.6', 'openai:gpt-5.5'], { stream: () => [], fields: [] }),
  deepseek: chat(['deepseek:deepseek-flash', 'deepseek:deepseek-v4-pro'], inField('reasoning_content')),
  ollama: chat(['ollama:qwen3', 'ollama:gpt-oss'], { ...inField('reasoning'), parts: ['text', 'image_url'] }),
  'a host that streams `reasoning`': chat(['compatible:gpt-oss', 'compatible:qwen3'], inField('reasoning')),
  'a host that numbers its calls': chat(['compatible:kimi-a', 'compatible:kimi-b'], {
    ...inField('reasoning_content'),
    idOf: (count, tool) => `functions.${tool}:${count}`,
    parts: ['text'],
  }),
  'a host that thinks in tags': chat(['compatible:minimax-a', 'compatible:minimax-b'], {
    stream: (thought) => [{ content: `<think>${thought}</think>` }],
    fields: [],
    isWhole: ({ content }, thought) => content === `<think>${thought}</think>`,
  }),
  'a host that thinks in parts': chat(['compatible:magistral-a', 'compatible:magistral-b'], {
    stream: (thought) => [{ content: [thinkingPart(thought)] }],
    fields: [],
    isWhole: ({ content }, thought) => content?.[0]?.thinking?.[0].text === thought,
    idOf: (count) => `Mistr${String(count).padStart(4, '0')}`,
    idPattern: /^[a-z\d]{9}$/i,
  }),
  'a router to Claude': chat(
    ['compatible:anthropic/claude-opus-5-5', 'compatible:anthropic/claude-sonnet-5-5'],
    {
      stream: (thought, signature) => [
        ...[thought.slice(0, 5), thought.slice(5)].map((text) => ({
          reasoning: text,
          reasoning_details: [{ ...detail, text }],
        })),
        { reasoning_details: [{ ...detail, signature }] },
      ],
      fields: ['reasoning', 'reasoning_details'],
      // A block may be left out, but one that is sent has to be whole.
      isWhole: ({ reasoning_details: details }, text, signature) =>
        !details || JSON.stringify(details) === JSON.stringify([{ ...detail, text, signature }]),
    },
  ),
  'a router to Gemini': chat(['compatible:google/gemini-3.8-flash', 'compatible:google/gemini-3.7-flash'], {
    stream: (thought) => [{ reasoning_details: [encrypted(thought)] }],
    fields: ['reasoning_details'],
    isWhole: ({ reasoning_details: details }, thought) => details?.[0].data === thought,
  }),
} satisfies Record<string, Host>;

export type HostName = keyof typeof HOSTS;

/** Serves one host. As with `startEndpoint`, `refusals` holds the reason for each 400. */
export async function startHost(
  name: HostName,
  script: (asked: Asked) => Said | { fails: Reply },
  { isShared = false } = {},
) {
  const host: Host = HOSTS[name];
  // In a session that it shares with another host, a call need not have one of its own ids.
  const issued: Issued = new Map(isShared ? [['', { model: 'another', thought: '' }]] : []);
  const asked: Asked[] = [];
  const endpoint = await startEndpoint(({ body, path }: EndpointRequest) => {
    const model = typeof body.model === 'string' ? body.model : (/models\/(.*):/.exec(path)?.[1] ?? '');
    const sent = JSON.stringify(body);
    const tools = host.check(body, model, issued);
    const isOff = /"tool_choice":("none"|\{"type":"none")|"mode":"NONE"/.test(sent);
    const request = { model, tools, mayCall: tools.length > 0 && !isOff, sent };
    asked.push(request);
    const said = script(request);
    return 'fails' in said ? said.fails : host.write(said, body, model, issued);
  });
  return { ...endpoint, baseUrl: endpoint.url + (host.path ?? ''), specs: host.specs, asked };
}

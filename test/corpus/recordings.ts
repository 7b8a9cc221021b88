import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { ChatMessage, ChatTool } from '../support/endpoint.ts';

/** A recorded conversation, whose id is also its session's. */
export type Conversation = ReturnType<typeof readRecordings>['conversations'][number];

export function readRecordings(folder: string) {
  const read = (name: string) => readFileSync(join(folder, name), 'utf8');
  const tools: ChatTool[] = JSON.parse(read('tools.json'));
  const writeTools: string[] = JSON.parse(read('index.json')).writeTools;
  const conversations = read('conversations.jsonl')
    .trim()
    .split('\n')
    .map((line) => {
      const { id, messages }: { id: string; messages: ChatMessage[] } = JSON.parse(line);
      const withRole = (role: string) => messages.filter((message) => message.role === role);
      const results = withRole('tool').map(({ content }) => content ?? '');
      const calls = messages
        .flatMap((message) => message.tool_calls ?? [])
        .map((call) => ({ tool: call.function.name, input: JSON.parse(call.function.arguments) }));
      return {
        id,
        instructions: messages[0]!.content!,
        inputs: withRole('user').map(({ content }) => content!),
        replies: withRole('assistant'),
        calls,
        results,
      };
    });
  return { tools: tools.map((tool) => tool.function), writeTools, conversations };
}

import { z } from 'zod';
import { ToolError } from '../../guardrails/errors.ts';
import { defineTool, type Tool } from '../tools/tool.ts';
import { type Agent, defineAgent } from './agent.ts';

/** A symbol, so that it survives `{ ...tool }` and is no option that a user could misspell. */
const DELEGATE = Symbol('delegate');

const task = z.object({
  task: z.string().trim().min(1).describe('All that it needs to know. It sees nothing of this conversation.'),
});

/**
 * Makes an agent a tool of another. Each call starts a child run in a session of its own, and waits for its
 * answer. The call itself changes nothing: Policy judges each of the child's calls, under its ancestors' rules too.
 *
 * @example
 * defineAgent({ name: 'lead', model, tools: [asTool(researcher, { description: 'Look into a fault' })] });
 */
export function asTool(agent: Agent, options: { description: string; name?: string }): Tool {
  const tool = defineTool({
    name: defineAgent(agent).name,
    ...options,
    input: task,
    readOnly: true,
    execute() {
      throw new ToolError(`Only a runtime can start "${agent.name}" as a child run.`);
    },
  });
  return Object.assign(tool, { [DELEGATE]: agent });
}

/** The definition that a call of this tool starts a child run of, if it does. */
export function delegateOf(tool: Tool): Agent | undefined {
  return (tool as { [DELEGATE]?: Agent })[DELEGATE];
}

/** These definitions, and all that they can delegate to, however indirectly. */
export function withDelegates(listed: readonly Agent[]): Agent[] {
  const all = [...listed];
  for (const { tools = [] } of all) {
    for (const delegate of tools.map(delegateOf)) if (delegate && !all.includes(delegate)) all.push(delegate);
  }
  return all;
}

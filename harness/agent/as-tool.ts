import { z } from 'zod';
import { ToolError } from '../../guardrails/errors.ts';
import { checkTool, type Tool, type ToolSchema } from '../tools/tool.ts';
import { type Agent, defineAgent } from './agent.ts';

/** A symbol, so that it survives `{ ...tool }` and is no option that a user could misspell. */
const DELEGATE = Symbol('delegate');

const task = z.object({
  task: z.string().trim().min(1).describe('All that it needs to know. It sees nothing of this conversation.'),
});

/** What a child run can be of: an agent's definition, or a compiled workflow. */
export type Delegate = Pick<Agent, 'name' | 'tools' | 'plugins' | 'hooks' | 'knowledge'> &
  Partial<Pick<Agent, 'model'>>;

type Options = { description: string; name?: string };

/** A tool whose call starts a child run. */
export function delegatingTool(delegate: Delegate, input: object, options: Options): Tool {
  const tool: Tool = {
    name: delegate.name,
    ...options,
    input: input as ToolSchema,
    readOnly: true,
    execute() {
      throw new ToolError(`Only a runtime can start "${delegate.name}" as a child run.`);
    },
  };
  checkTool(tool);
  return Object.assign(tool, { [DELEGATE]: delegate });
}

export function agentAsTool(agent: Agent, options: Options): Tool {
  return delegatingTool(defineAgent(agent), task, options);
}

/** The definition that a call of this tool starts a child run of, if it does. */
export function delegateOf(tool: Tool): Delegate | undefined {
  return (tool as { [DELEGATE]?: Delegate })[DELEGATE];
}

/** These definitions, and all that they can delegate to, however indirectly. */
export function withDelegates(listed: readonly Delegate[]): Delegate[] {
  const all = [...listed];
  for (const { tools = [] } of all) {
    for (const delegate of tools.map(delegateOf)) if (delegate && !all.includes(delegate)) all.push(delegate);
  }
  return all;
}

/** Whether it or a descendant can have a tool of that name. A plugin may yet bring any. */
export function mayHaveTool(root: Delegate, name: string): boolean {
  return withDelegates([root]).some(
    ({ tools = [], plugins = [] }) => plugins.length > 0 || tools.some((tool) => tool.name === name),
  );
}

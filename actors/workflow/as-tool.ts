import type { Agent } from '../../harness/agent/agent.ts';
import { agentAsTool, delegatingTool } from '../../harness/agent/as-tool.ts';
import type { Tool } from '../../harness/tools/tool.ts';
import type { Workflow } from '../api/workflow.ts';
import { compileWorkflow } from './define.ts';

/**
 * Makes an agent or a workflow a tool. Each call starts a child run in a session of its own, and waits for its
 * result. An agent's takes `{ task }`, and a workflow's its `input`. The call itself changes nothing: Policy
 * judges each of the child's calls, under its ancestors' rules too.
 *
 * @example
 * defineAgent({ name: 'lead', model, tools: [asTool(researcher, { description: 'Look into a fault' })] });
 */
export function asTool(definition: Agent | Workflow, options: { description: string; name?: string }): Tool {
  if (!('machine' in Object(definition))) return agentAsTool(definition as Agent, options);
  const workflow = compileWorkflow(definition as Workflow);
  return delegatingTool(workflow, workflow.definition.input ?? { type: 'object' }, options);
}

import { createContext } from 'preact';
import { useContext } from 'preact/hooks';
import type { TokenScope } from '../../actors/api/config.ts';
import type { AgentInfo, Run, WorkflowInfo } from '../../actors/api/shapes.ts';
import type { Caller } from '../http/options.ts';

/** Who is signed in, and the agents and workflows that the server knows. */
export interface Viewer {
  caller: Caller;
  agents: AgentInfo[];
  workflows: WorkflowInfo[];
}

export const ViewerContext = createContext<Viewer>({
  caller: { name: '', scopes: [] },
  agents: [],
  workflows: [],
});

export function useViewer(): Viewer {
  return useContext(ViewerContext);
}

/** Why the token may not do something, if it may not. The server decides; this only spares a refusal. */
export function useRefusal(scope: TokenScope): string | undefined {
  const { scopes, tenant } = useViewer().caller;
  if (!scopes.includes(scope)) return `This token lacks the “${scope}” scope.`;
  if (scope === 'admin' && tenant !== undefined)
    return 'These hold for all tenants, and this token is bound to one.';
  return undefined;
}

/** A workflow's run has no state until it has begun, and a server lists no workflow that runs only as a child. */
export function useIsWorkflow({ agent, state }: Run): boolean {
  return useViewer().workflows.some(({ name }) => name === agent) || state !== undefined;
}

export function isScripted({ model }: AgentInfo): boolean {
  return model.startsWith('scripted:');
}

export function isDemo({ model }: AgentInfo): boolean {
  return model === 'scripted:scripted-demo';
}

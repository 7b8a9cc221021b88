// The routes that the console uses. It ships with the server that answers them, so it trusts their shapes.
import type { Chart, Prompt } from '../../../actors/api/diagnostics.ts';
import type {
  GuardrailsPatch,
  Reply,
  SendOptions,
  StartOptions,
  WorkflowEvent,
} from '../../../actors/api/inputs.ts';
import type { ScheduleInfo } from '../../../actors/api/schedules.ts';
import type * as shapes from '../../../actors/api/shapes.ts';
import type { Caller } from '../../http/options.ts';
import type { RequestRecord } from '../../http/request-record.ts';
import { type Query, searchOf } from '../route.ts';
import { send } from './http.ts';

export type Approval = Extract<shapes.Request, { type: 'approval' }>;

const part = encodeURIComponent;

async function get<Result>(path: string, query: Query = {}): Promise<Result> {
  const response = await send(path + searchOf(query), {});
  return response.json();
}

async function write<Result>(method: 'POST' | 'PATCH', path: string, body: object = {}): Promise<Result> {
  const headers = { 'content-type': 'application/json' };
  const response = await send(path, { method, headers, body: JSON.stringify(body) });
  return JSON.parse((await response.text()) || 'null');
}

export const api = {
  me: () => get<Caller>('me'),
  agents: () => get<shapes.AgentInfo[]>('agents'),
  workflows: () => get<shapes.WorkflowInfo[]>('workflows'),
  machines: () => get<Chart[]>('machines'),

  requests: (query: Query) => get<shapes.Page<shapes.Request> & { total: number }>('requests', query),
  request: ({ runId, id }: shapes.Request) => get<RequestRecord>(`runs/${part(runId)}/requests/${part(id)}`),
  respond: ({ runId, id }: Pick<shapes.Request, 'runId' | 'id'>, reply: Reply) =>
    write<shapes.Run>('POST', `runs/${part(runId)}/requests/${part(id)}`, reply),

  runs: (query: Query) => get<shapes.Page<shapes.Run>>('runs', query),
  run: (id: string) => get<shapes.Run>(`runs/${part(id)}`),
  evidence: (id: string) => get<shapes.Evidence[]>(`runs/${part(id)}/evidence`),
  evidenceById: (runId: string, id: string) =>
    get<shapes.Evidence>(`runs/${part(runId)}/evidence/${part(id)}`),
  prompt: (runId: string, step: number) => get<Prompt>(`runs/${part(runId)}/prompts/${step}`),
  messages: (sessionId: string) => get<shapes.Message[]>(`sessions/${part(sessionId)}/messages`),
  file: async (sessionId: string, id: string) =>
    (await send(`sessions/${part(sessionId)}/files/${part(id)}`, {})).blob(),
  start: (agent: string, input: unknown, options: StartOptions) =>
    write<shapes.Run>('POST', 'runs', { agent, input, ...options }),
  steer: (id: string, message: string) => write<shapes.Run>('POST', `runs/${part(id)}/steer`, { message }),
  send: (id: string, event: WorkflowEvent, options: SendOptions) =>
    write<unknown>('POST', `runs/${part(id)}/send`, { event, ...options }),
  control: (id: string, command: 'pause' | 'resume' | 'cancel') =>
    write<shapes.Run>('POST', `runs/${part(id)}/${command}`),

  tools: (agent: string) => get<shapes.ToolInfo[]>(`agents/${part(agent)}/tools`),
  guardrails: (agent: string, tenant?: string) =>
    get<shapes.Guardrails>(`agents/${part(agent)}/guardrails`, { tenant }),
  setGuardrails: (agent: string, patch: GuardrailsPatch) =>
    write<shapes.Guardrails>('PATCH', `agents/${part(agent)}/guardrails`, patch),

  schedules: () => get<ScheduleInfo[]>('schedules'),
  plugins: () => get<shapes.PluginInfo[]>('plugins'),
  controlPlugin: (name: string, command: 'reload' | 'unload') =>
    write<shapes.PluginInfo>('POST', `plugins/${part(name)}/${command}`),
};

export function hasEnded(run: shapes.Run): boolean {
  return run.finishReason !== undefined;
}

export { defineConfig } from './actors/api/config.ts';
export { createRuntime } from './actors/runtime.ts';
export { asTool } from './actors/workflow/as-tool.ts';
export { DetentError, TerminalError, ToolError } from './guardrails/errors.ts';
export { defineAgent } from './harness/agent/agent.ts';
export { languageModel } from './harness/models/providers.ts';
export { definePlugin } from './harness/plugins/plugin.ts';
export { defineTool } from './harness/tools/tool.ts';

export type { Config, Token, TokenScope } from './actors/api/config.ts';
export type { Diagnostics } from './actors/api/diagnostics.ts';
export type { RunEvent, StoredEvent } from './actors/api/events.ts';
export type {
  FinishedCall,
  InputPart,
  GuardrailsPatch,
  Reply,
  RequestFilter,
  RunFilter,
  SendOptions,
  SessionFilter,
  StartOptions,
  Steer,
  WaitOptions,
} from './actors/api/inputs.ts';
export type { Limits } from './actors/api/limits.ts';
export type { RunOf, Runtime, RuntimeOptions } from './actors/api/runtime.ts';
export type { Schedule, ScheduleInfo } from './actors/api/schedules.ts';
export type {
  AgentInfo,
  Evidence,
  Guardrails,
  Message,
  Page,
  PluginInfo,
  Request,
  Run,
  Session,
  ToolInfo,
  WorkflowInfo,
} from './actors/api/shapes.ts';
export type { Webhook } from './actors/api/webhooks.ts';
export type { StateValue, Workflow } from './actors/api/workflow.ts';
export type { Store } from './actors/stores/store.ts';
export type { ErrorCode } from './guardrails/errors.ts';
export type {
  AnyContext,
  ApprovalRule,
  Budget,
  Effect,
  Json,
  JsonObject,
  Outcome,
  PolicyCall,
  ReceiptLine,
  Rule,
  Scope,
  Tier,
} from './guardrails/types.ts';
export type { Agent, AgentLimits, RetrySettings } from './harness/agent/agent.ts';
export type { ContextSchema } from './harness/agent/context.ts';
export type { Hooks } from './harness/agent/hooks.ts';
export type { Logger } from './harness/agent/logger.ts';
export type { ModelSettings } from './harness/models/call.ts';
export type { Model } from './harness/models/providers.ts';
export type { Plugin, PluginContext } from './harness/plugins/plugin.ts';
export type { Memo } from './harness/tools/memo.ts';
export type {
  Artifact,
  CallScope,
  Finding,
  Knowledge,
  NeedsContext,
  Passage,
  Progress,
  Reconciliation,
  Suspend,
  Suspension,
  Tool,
  ToolContext,
  ToolDefinition,
} from './harness/tools/tool.ts';

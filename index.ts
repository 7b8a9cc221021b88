export { defineConfig } from './actors/api/config.ts';
export { createRuntime } from './actors/runtime.ts';
export { DetentError, TerminalError, ToolError } from './guardrails/errors.ts';
export { defineAgent } from './harness/agent/agent.ts';
export { languageModel } from './harness/models/providers.ts';
export { definePlugin } from './harness/plugins/plugin.ts';
export { defineTool } from './harness/tools/tool.ts';

export type { Config, Token } from './actors/api/config.ts';
export type { RunEvent } from './actors/api/events.ts';
export type { Reply, StartOptions } from './actors/api/inputs.ts';
export type { Runtime, RuntimeOptions } from './actors/api/runtime.ts';
export type { Evidence, Request, Run, Session } from './actors/api/shapes.ts';
export type { Store } from './actors/stores/store.ts';
export type { Effect, Json, Outcome, Rule, Tier } from './guardrails/types.ts';
export type { Agent } from './harness/agent/agent.ts';
export type { Logger } from './harness/agent/logger.ts';
export type { Plugin } from './harness/plugins/plugin.ts';
export type { Knowledge, Tool, ToolContext } from './harness/tools/tool.ts';

export { fromAgent, fromTool } from './actors.ts';
export { defineWorkflow } from './define.ts';

export type { Workflow } from '../api/workflow.ts';
export type { CallError } from './actors.ts';

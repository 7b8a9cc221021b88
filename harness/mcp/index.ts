export { mcp } from './plugin.ts';
export { mcpServers } from './servers-file.ts';
export type { McpOptions, McpServer } from './settings.ts';

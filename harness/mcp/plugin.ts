import { definePlugin, type Plugin } from '../plugins/plugin.ts';
import {
  ignoredKeys,
  type McpOptions,
  type McpServer,
  type McpSettings,
  parseOptions,
  parseServer,
} from './settings.ts';

/** Longer than other plugins get, since closing the connection leaves a call's outcome unknown. */
const DRAIN_MS = 10_000;

/**
 * An MCP server as a plugin. Its tools are named `<name>__<tool>`, and need approval unless
 * `trusted` or `tiers` says otherwise.
 *
 * @example
 * const files = mcp('files', { command: 'mcp-server-filesystem', args: ['./docs'] }, { trusted: true });
 * const agent = defineAgent({ name: 'librarian', model, plugins: [files] });
 */
export function mcp(name: string, server: McpServer, options: McpOptions = {}): Plugin {
  const where = `MCP server "${name}":`;
  const read = {
    server: parseServer(server, `${where} server`),
    options: parseOptions(options, `${where} options`),
  };
  const warnings = [
    ...ignoredKeys(server, read.server, 'server'),
    ...ignoredKeys(options, read.options, 'options'),
  ];
  return mcpPlugin({ name, ...read, warnings });
}

export function mcpPlugin(settings: McpSettings): Plugin {
  return definePlugin({
    name: settings.name,
    provides: [],
    drainMs: DRAIN_MS,
    async setup(context) {
      for (const warning of settings.warnings) {
        context.logger.warn({ plugin: settings.name }, `In the settings of an MCP server, ${warning}.`);
      }
      const { Link } = await import('./link.ts');
      const link = new Link(settings, context);
      context.onDispose(() => link.close());
      await link.start();
    },
  });
}

import { definePlugin, type Plugin } from '../plugins/plugin.ts';
import { type McpOptions, type McpServer, parseOptions, parseServer } from './settings.ts';

/**
 * An MCP server as a plugin. Its tools are named `<name>__<tool>`, and need approval unless
 * `trusted` or `tiers` says otherwise.
 *
 * @example
 * const files = mcp('files', { command: 'mcp-server-filesystem', args: ['./docs'] }, { trusted: true });
 * const agent = defineAgent({ name: 'librarian', model, plugins: [files] });
 */
export function mcp(name: string, server: McpServer, options: McpOptions = {}): Plugin {
  const settings = {
    name,
    server: parseServer(server, `MCP server "${name}": server`),
    options: parseOptions(options, `MCP server "${name}": options`),
  };
  return definePlugin({
    name,
    provides: [],
    async setup(context) {
      const { Link } = await import('./link.ts');
      const link = new Link(settings, context);
      context.onDispose(() => link.close());
      await link.start();
    },
  });
}

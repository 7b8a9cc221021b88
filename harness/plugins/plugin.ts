import { DetentError } from '../../guardrails/errors.ts';
import type { Logger } from '../agent/logger.ts';
import type { Tool } from '../tools/tool.ts';

/** What a plugin's `setup` works with. The functions stay usable for as long as the plugin is loaded. */
export interface PluginContext<Services = Record<string, unknown>> {
  /** The services named in `needs`, by name. */
  services: Services;
  /** Offers a service to other plugins, from the moment that this one is ACTIVE. */
  provide: (name: string, service: unknown) => void;
  /**
   * Gives a tool to every agent that lists this plugin. Returns what takes it away early.
   * With a reason in `disabled`, the tool is listed with that reason, and no model is offered it.
   */
  addTool: (tool: Tool, options?: { disabled?: string }) => () => void;
  /** Adds text to the system prompt of those agents. Returns what takes it away early. */
  addInstructions: (text: string) => () => void;
  /** Reports that what the tools call is out of reach, and why. With no cause, it is back. */
  setDisconnected: (cause: string | undefined) => void;
  /** Adds a clean-up. They run last first, also after a set-up that failed halfway. */
  onDispose: (cleanUp: () => unknown) => void;
  /** Aborted when the plugin is unloaded, or its set-up fails or runs out of time. */
  signal: AbortSignal;
  /** The runtime's logger. */
  logger: Logger;
}

/** A set of tools and services with one lifetime. Make it with `definePlugin`. */
export interface Plugin<Services = Record<string, unknown>> {
  name: string;
  /** The services to wait for. When one goes away, this plugin is unloaded until it is back. */
  needs?: readonly string[];
  /** The services that `setup` provides. Optional: it lets Detent name a cycle before anything loads. */
  provides?: readonly string[];
  /** How long its running calls get to end when it is unloaded: 5,000 by default. */
  drainMs?: number;
  setup(context: PluginContext<Services>): unknown;
}

/**
 * Defines a plugin. The type argument describes the services that it needs.
 *
 * @example
 * const orders = definePlugin<{ db: Database }>({
 *   name: 'orders',
 *   needs: ['db'],
 *   setup({ services, addTool }) {
 *     addTool(findOrderTool(services.db));
 *   },
 * });
 */
export function definePlugin<Services = Record<string, unknown>>(plugin: Plugin<Services>): Plugin;
export function definePlugin(plugin: Plugin): Plugin {
  checkPlugin(plugin);
  return plugin;
}

export function checkPlugin(plugin: Plugin): void {
  if (Array.isArray(plugin)) {
    throw new DetentError('invalid_input', 'A list was given as one plugin. Spread it: plugins: [...list].');
  }
  if (typeof plugin?.name !== 'string' || plugin.name === '') {
    throw new DetentError('invalid_input', 'A plugin needs a name. Make it with definePlugin({ name, … }).');
  }
  if (typeof plugin.setup !== 'function') {
    throw new DetentError('invalid_input', `Plugin "${plugin.name}": setup must be a function.`);
  }
  if (plugin.drainMs !== undefined && !(plugin.drainMs >= 0)) {
    throw new DetentError('invalid_input', `Plugin "${plugin.name}": drainMs must be 0 or more.`);
  }
  for (const key of ['needs', 'provides'] as const) {
    const names = plugin[key] ?? [];
    if (Array.isArray(names) && names.every((name) => typeof name === 'string')) continue;
    throw new DetentError(
      'invalid_input',
      `Plugin "${plugin.name}": ${key} must be a list of service names.`,
    );
  }
}

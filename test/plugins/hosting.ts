import { onTestFinished } from 'vitest';
import { PluginHost } from '../../harness/plugins/host.ts';
import { Registry } from '../../harness/registry/registry.ts';

export const tool = (name, more = {}) => ({
  name,
  description: name,
  input: { type: 'object' },
  execute: () => name,
  ...more,
});

/** A started host. `plugins` is a list, for one agent named `main`, or a list for each agent. */
export function hosting(plugins, options = {}) {
  const agents = Object.entries(Array.isArray(plugins) ? { main: plugins } : plugins).map(([name, list]) => ({
    name,
    plugins: list,
    registry: new Registry({ maxTools: 1000 }),
  }));
  const logs = [];
  const log = (fields, message) => logs.push({ ...fields, message });
  const logger = { info: log, warn: log, error: log };
  const host = new PluginHost(agents, { logger, setupTimeoutMs: 60_000, onChange() {}, ...options });
  onTestFinished(() => host.close());
  host.start();
  const [{ registry }] = agents;
  return {
    host,
    logs,
    registry,
    toolsOf: (agent = 'main') =>
      agents
        .find(({ name }) => name === agent)
        .registry.list()
        .map(({ name }) => name),
    info: (plugin) => host.list().find(({ name }) => name === plugin),
    call: (name, input = {}, context = {}) =>
      registry.track(
        name,
        Promise.resolve(
          registry
            .get(name)
            .tool.execute(input, { signal: new AbortController().signal, attach() {}, ...context }),
        ),
      ),
  };
}

/** The same, once every plugin has had its outcome. */
export async function hosted(plugins, options) {
  const world = hosting(plugins, options);
  await world.host.settled();
  return world;
}

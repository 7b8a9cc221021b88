import { asTool, defineAgent, defineTool } from 'detent';
import { scriptedModel } from 'detent/testing';
import { z } from 'zod';

export const deploy = (tier = 'mid') =>
  defineTool({
    name: 'deploy',
    description: 'Deploy a git ref',
    input: z.object({ ref: z.string() }),
    tier,
    execute: (_, { suspend }) => suspend({ note: 'Waiting for the build' }),
  });

export const deploying = { calls: [{ tool: 'deploy', input: { ref: 'main' } }] };
export const delegating = (...tools) => ({
  calls: tools.map((tool) => ({ tool, input: { task: `Be the ${tool}` } })),
});

const helper = (name, script, tools = []) =>
  asTool(defineAgent({ name, model: scriptedModel(script), tools, reflect: false }), { description: name });

/** The tools of a root. `writer` answers at once, and the child of `engineer` needs an approval to deploy. */
export function helpers() {
  const releaser = helper('releaser', [deploying, 'Released.'], [deploy('high')]);
  return [
    helper('writer', ['Written.']),
    helper('engineer', [delegating('releaser'), 'Shipped.'], [releaser]),
  ];
}

/** Options for `service`. */
export const SOLO = () => ({ script: [deploying, 'It is live.'], agent: { tools: [deploy()] } });
export const TEAM = () => ({
  script: [delegating('writer', 'engineer'), 'All done.'],
  agent: { tools: helpers() },
});

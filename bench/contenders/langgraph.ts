import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { AIMessage, HumanMessage } from '@langchain/core/messages';
import { tool } from '@langchain/core/tools';
import { MessagesDeltaValue, START, StateGraph, StateSchema } from '@langchain/langgraph';
import { SqliteSaver } from '@langchain/langgraph-checkpoint-sqlite';
import { ToolNode, toolsCondition } from '@langchain/langgraph/prebuilt';
import { z } from 'zod';
import { ANSWER, type Contender, fileBytes, Script, type Setup } from '../workload.ts';

/** At its quickest: it stores only each step's new messages, and its model is a plain node with no callbacks. */
export function langgraph({ folder }: Setup): Contender {
  const script = new Script();
  const page = tool(script.serve, {
    name: 'page',
    description: 'Get a page',
    schema: z.object({ run: z.number(), page: z.number() }),
  });
  const path = join(folder, `${randomUUID()}.db`);
  const checkpointer = SqliteSaver.fromConnString(path);
  const graph = new StateGraph(new StateSchema({ messages: MessagesDeltaValue }))
    .addNode('model', (state) => {
      const args = script.next(Number(state.messages[0]!.content));
      const calls = args ? [{ id: `call_${args.page}`, name: 'page', args }] : [];
      return { messages: [new AIMessage({ content: args ? '' : ANSWER, tool_calls: calls })] };
    })
    .addNode('tools', new ToolNode([page]))
    .addEdge(START, 'model')
    .addConditionalEdges('model', toolsCondition)
    .addEdge('tools', 'model')
    .compile({ checkpointer });

  return {
    run: (steps) =>
      script.play(steps, async (id) => {
        const options = {
          configurable: { thread_id: String(id) },
          durability: 'sync' as const,
          recursionLimit: 1e6,
        };
        const state = await graph.invoke({ messages: [new HumanMessage(String(id))] }, options);
        return state.messages.at(-1)?.content;
      }),
    stored() {
      checkpointer.db.close();
      return Promise.resolve({ bytes: fileBytes(path) });
    },
  };
}

import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { BACKGROUND_CONTEXT as context } from '@earendil-works/chord/context';
import { createModels, createProvider } from '@earendil-works/pi-ai/models';
import { fauxAssistantMessage, fauxProvider, fauxToolCall } from '@earendil-works/pi-ai/providers/faux';
import { createAssistantMessageEventStream } from '@earendil-works/pi-ai/utils/event-stream';
import {
  AssistantEntry,
  createRegistry,
  defineExtension,
  defineTool,
  Harness,
} from '@earendil-works/pi-durable';
import { openNodeSqliteStorage } from '@earendil-works/pi-durable/storage/sqlite/node';
import { num, obj } from '@earendil-works/pi-schema';
import { ANSWER, type Contender, fileBytes, Script, type Setup } from '../workload.ts';

/** It answers in one event. pi's own faux provider would count the tokens of the whole prompt at each call. */
function bareProvider(script: Script) {
  function stream(_model: unknown, { messages }: { messages: { role: string; content: unknown }[] }) {
    const args = script.next(Number(messages.find(({ role }) => role === 'user')!.content));
    const reason = args ? 'toolUse' : 'stop';
    const content = args ? fauxToolCall('page', args, { id: `call_${args.page}` }) : ANSWER;
    const events = createAssistantMessageEventStream();
    events.push({ type: 'done', reason, message: fauxAssistantMessage(content, { stopReason: reason }) });
    return events;
  }
  const { provider, models } = fauxProvider();
  return createProvider({
    id: provider.id,
    auth: provider.auth,
    models,
    api: { stream, streamSimple: stream },
  });
}

export async function piDurable({ folder }: Setup): Promise<Contender> {
  const script = new Script();
  const page = defineTool({
    name: 'page',
    description: 'Get a page',
    parameters: obj({ run: num(), page: num() }),
    replay: 'safe',
    execute: async (args) => ({ output: [{ type: 'text', text: script.serve(args) }] }),
  });
  const registry = createRegistry();
  registry.install(defineExtension({ name: 'bench', tools: [page] }));
  const provider = bareProvider(script);
  const models = createModels();
  models.setProvider(provider);
  const agent = { model: { provider: provider.id, modelId: provider.getModels()[0].id } };

  const path = join(folder, `${randomUUID()}.db`);
  const settings = { compaction: { enabled: false } };
  const harness = await Harness.open(
    await openNodeSqliteStorage(path),
    { models, registry, settings },
    context,
  );
  return {
    run: (steps) =>
      script.play(steps, async (id) => {
        const conversation = await harness.createConversation(
          { ownership: { kind: 'ownerless' }, agent },
          context,
        );
        const submission = await conversation.submit({ type: 'input', content: String(id) }, context);
        const settled = await submission.wait(context);
        if (settled.status !== 'done') return JSON.stringify(settled);
        const answer = await conversation.commit((tx) => tx.entry(AssistantEntry, settled.answer), context);
        return answer?.model?.[0].content[0].text;
      }),
    async stored() {
      await harness.close(context);
      return { bytes: fileBytes(path) };
    },
  };
}

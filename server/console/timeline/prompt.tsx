import type { JSX } from 'preact';
import type { Prompt } from '../../../actors/api/diagnostics.ts';
import { api } from '../api/client.ts';
import { useResource } from '../api/hooks.ts';
import { Dialog } from '../parts/dialog.tsx';
import { counted, gistOf, sentenceCase } from '../parts/format.ts';
import { Loaded } from '../parts/notices.tsx';
import { Output } from '../parts/values.tsx';
import { Step } from '../runs/step.tsx';
import { usageText } from '../runs/usage.ts';

interface PromptDialogProps {
  runId: string;
  step: number;
  onClose: () => void;
}

export function PromptDialog({ runId, step, onClose }: PromptDialogProps): JSX.Element {
  const prompt = useResource(() => api.prompt(runId, step), [runId, String(step)], { fixed: true });
  return (
    <Dialog isWide title={`What the model was sent at step ${step}`} onClose={onClose}>
      <Loaded from={prompt}>
        {({ model, usage, system, tools, messages }) => (
          <div class="prompt">
            <p class="facts">
              <code>{model}</code>
              <span>{usageText(usage)}</span>
            </p>
            <Part name="System" text={system} />
            <Step name={counted(tools.length, 'tool')} gist={tools.map(({ name }) => name).join(', ')}>
              <Output value={tools} />
            </Step>
            {messages.map((message) => (
              <Part name={sentenceCase(message.role)} text={textOf(message)} />
            ))}
          </div>
        )}
      </Loaded>
    </Dialog>
  );
}

function Part({ name, text }: { name: string; text: string }): JSX.Element {
  return (
    <Step name={name} gist={text}>
      <Output value={text} />
    </Step>
  );
}

function textOf({ content }: Prompt['messages'][number]): string {
  if (typeof content === 'string') return content;
  const parts = content.map((part) => {
    if (part.type === 'text') return part.text;
    if (part.type === 'tool-call') return `${part.toolName}(${gistOf(part.input)})`;
    if (part.type === 'tool-result' && 'value' in part.output) return gistOf(part.output.value);
    return JSON.stringify(part);
  });
  return parts.join('\n\n');
}

import type { JSX } from 'preact';
import type { Message, Run } from '../../../actors/api/shapes.ts';
import { deadlineTime, words } from '../parts/format.ts';
import { Markdown } from '../parts/markdown.tsx';
import { Time } from '../parts/time.tsx';
import { Files } from './files.tsx';

/** What a person typed is shown as they typed it. Only the model's text is read as Markdown. */
export function Said({
  message: { role, kind, text, files, at },
  run,
}: {
  message: Message;
  run: Pick<Run, 'agent' | 'sessionId'> & Partial<Run>;
}): JSX.Element {
  const labels: Partial<Record<Message['kind'], string>> = {
    steer: 'steer',
    answer: 'answer',
    question: 'question',
    guarded: run.guardReason ? `guarded answer: ${words(run.guardReason)}` : 'guarded answer',
  };
  const starter = (kind === 'request' && run.startedBy) || 'User';
  const user = run.parent ? 'Parent run' : run.state === undefined ? starter : 'Input';
  const isJson = kind === 'answer' && run.object !== undefined;
  return (
    <div class={`said ${kind}`}>
      <span class="speaker">
        <strong>{role === 'user' ? user : run.agent}</strong>
        {labels[kind]}
        <Time at={at} format={deadlineTime} />
      </span>
      {role === 'user' || isJson ? <p dir="auto">{text}</p> : <Markdown text={text} />}
      {files && <Files files={files} sessionId={run.sessionId} />}
    </div>
  );
}

import type { JSX } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { Message } from '../../../actors/api/shapes.ts';
import { api } from '../api/client.ts';
import { useCommand, useResource } from '../api/hooks.ts';
import { byteSize } from '../parts/format.ts';
import { Problem } from '../parts/notices.tsx';
import { Exact } from '../parts/values.tsx';

interface FileProps {
  file: NonNullable<Message['files']>[number];
  sessionId: string;
}

const DOWNLOAD_MS = 60_000;

/** An image is shown. A PDF can run a script, so it is only ever a download. */
export function Files({ files, sessionId }: { files: FileProps['file'][]; sessionId: string }): JSX.Element {
  return (
    <ul class="files">
      {files.map((file) => (
        <li>
          {file.mediaType.startsWith('image/') ? (
            <Picture file={file} sessionId={sessionId} />
          ) : (
            <Download file={file} sessionId={sessionId} />
          )}
        </li>
      ))}
    </ul>
  );
}

/** An `img` cannot send a token, so the content is fetched, and shown from a blob. */
function Picture({ file, sessionId }: FileProps): JSX.Element {
  const { value: blob, failure } = useResource(() => api.file(sessionId, file.id), [file.id], {
    fixed: true,
  });
  const [url, setUrl] = useState<string>();
  useEffect(() => {
    if (!blob) return undefined;
    const made = URL.createObjectURL(blob);
    setUrl(made);
    return () => URL.revokeObjectURL(made);
  }, [blob]);
  return (
    <a class="picture" href={url} target="_blank" title={`${file.name}, ${byteSize(file.bytes)}`}>
      {url ? <img src={url} alt={file.name} /> : <Problem failure={failure} />}
    </a>
  );
}

function Download({ file, sessionId }: FileProps): JSX.Element {
  const command = useCommand();

  async function save(): Promise<void> {
    const href = URL.createObjectURL(await api.file(sessionId, file.id));
    // The name is a stranger's, and must not choose the program that opens the file.
    const download = /\.pdf$/i.test(file.name) ? file.name : `${file.name}.pdf`;
    Object.assign(document.createElement('a'), { href, download }).click();
    setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_MS);
  }

  return (
    <>
      <button title="Download" aria-busy={command.isBusy} onClick={() => command.run(save)}>
        <span class="one-line">
          <Exact text={file.name} />
        </span>
        <small>PDF, {byteSize(file.bytes)}</small>
      </button>
      <Problem failure={command.failure} />
    </>
  );
}

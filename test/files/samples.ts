import { hash } from 'node:crypto';
import { crc32, deflateSync } from 'node:zlib';

function chunk(type: string, data: Buffer) {
  const body = Buffer.concat([Buffer.from(type), data]);
  const framed = Buffer.concat([Buffer.alloc(4), body, Buffer.alloc(4)]);
  framed.writeUInt32BE(data.length);
  framed.writeUInt32BE(crc32(body), body.length + 4);
  return framed;
}

/** One grey pixel. `padding` goes into a chunk that decoders skip. */
export function png(shade = 0, padding = Buffer.alloc(0)) {
  return Buffer.concat([
    Buffer.from('\x89PNG\r\n\x1a\n', 'latin1'),
    chunk('IHDR', Buffer.from([0, 0, 0, 1, 0, 0, 0, 1, 8, 0, 0, 0, 0])),
    chunk('paDd', padding),
    chunk('IDAT', deflateSync(Buffer.from([0, shade]))),
    chunk('IEND', Buffer.alloc(0)),
  ]);
}

const ONE_PAGE = `%PDF-1.4
1 0 obj << /Type /Catalog /Pages 2 0 R >> endobj
2 0 obj << /Type /Pages /Kids [3 0 R] /Count 1 >> endobj
3 0 obj << /Type /Page /Parent 2 0 R /MediaBox [0 0 72 72] >> endobj
trailer << /Root 1 0 R >>
%%EOF`;

export const text = (words: string) => ({ type: 'text' as const, text: words });
export const image = (name: string, data = png()) => ({
  type: 'file' as const,
  mediaType: 'image/png',
  name,
  data,
});
export const photo = image('dent.png');
export const invoice = {
  ...photo,
  mediaType: 'application/pdf',
  name: 'invoice.pdf',
  data: Buffer.from(ONE_PAGE),
};

export const idOf = ({ data }: { data: Buffer }) => hash('sha256', data);
export const base64Of = ({ data }: { data: Buffer }) => data.toString('base64');

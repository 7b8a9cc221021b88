// Markdown as elements. No HTML string is ever made, and nothing is fetched: HTML and images stay as they were typed.
import { Lexer, type MarkedToken, type Token, type Tokens } from 'marked';
import type { ComponentChild, JSX } from 'preact';
import { useMemo } from 'preact/hooks';
import { Exact } from './values.tsx';

const LINK_PROTOCOLS = ['http:', 'https:', 'mailto:'];
/** The lexer can take quadratic time, so longer text stays plain. */
const MOST_CHARS = 50_000;

export function Markdown({ text }: { text: string }): JSX.Element {
  const content = useMemo(() => formatted(text) ?? <p>{text}</p>, [text]);
  return (
    <div class="markdown" dir="auto">
      {content}
    </div>
  );
}

function formatted(text: string): ComponentChild[] | undefined {
  try {
    return text.length > MOST_CHARS ? undefined : nodesOf(Lexer.lex(text, { gfm: true }));
  } catch {
    // Thousands of nested quotes or lists overflow the stack.
    return undefined;
  }
}

function nodesOf(tokens: Token[]): ComponentChild[] {
  return (tokens as MarkedToken[]).map(nodeOf);
}

function nodeOf(token: MarkedToken): ComponentChild {
  switch (token.type) {
    case 'space':
    case 'def':
      return null;
    case 'paragraph':
      return <p>{nodesOf(token.tokens)}</p>;
    case 'heading':
      return <h3>{nodesOf(token.tokens)}</h3>;
    case 'blockquote':
    case 'strong':
    case 'em':
    case 'del':
      return <token.type>{nodesOf(token.tokens)}</token.type>;
    case 'br':
    case 'hr':
      return <token.type />;
    case 'list': {
      const items = token.items.map((item) => <li>{nodesOf(item.tokens)}</li>);
      return token.ordered ? <ol start={Number(token.start)}>{items}</ol> : <ul>{items}</ul>;
    }
    case 'checkbox':
      return token.checked ? '☑ ' : '☐ ';
    case 'code':
      return (
        <pre class="code">
          <Exact text={token.text} />
        </pre>
      );
    case 'codespan':
      return (
        <code>
          <Exact text={token.text} />
        </code>
      );
    case 'table':
      return <Table table={token} />;
    case 'link':
      return <Link link={token} />;
    case 'text':
      return token.tokens ? nodesOf(token.tokens) : withCharacters(token.text);
    case 'escape':
      return token.text;
    case 'html':
      return token.block ? <p>{token.raw.trimEnd()}</p> : token.raw;
    default:
      return token.raw;
  }
}

const CHARACTERS: Record<string, string> = { amp: '&', lt: '<', gt: '>', quot: '"', nbsp: '\u00a0' };

/** The lexer leaves named character references to the browser. */
function withCharacters(text: string): string {
  return text.replace(/&(amp|lt|gt|quot|nbsp);/g, (found, name: string) => CHARACTERS[name] ?? found);
}

/** A model can be talked into writing any link, so its words never hide where it leads. */
function Link({ link: { href, text, tokens, raw } }: { link: Tokens.Link }): JSX.Element {
  const url = URL.parse(href);
  if (!url || !LINK_PROTOCOLS.includes(url.protocol)) return <>{raw}</>;
  const destination = url.host || url.pathname;
  // An address can mislead too, with a user name before its host or with letters of another alphabet.
  const isEvident = text === destination || `${text}/`.startsWith(`${url.protocol}//${destination}/`);
  return (
    <>
      <a href={url.href} title={url.href} target="_blank" rel="noopener noreferrer">
        {nodesOf(tokens)}
      </a>
      {!isEvident && <small> ({destination})</small>}
    </>
  );
}

function Table({ table: { header, rows } }: { table: Tokens.Table }): JSX.Element {
  return (
    <div class="table-frame">
      <table>
        <thead>
          <tr>
            {header.map(({ align, tokens }) => (
              <th data-align={align}>{nodesOf(tokens)}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((cells) => (
            <tr>
              {cells.map(({ align, tokens }) => (
                <td data-align={align}>{nodesOf(tokens)}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

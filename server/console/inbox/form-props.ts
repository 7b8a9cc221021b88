import type { JSX } from 'preact';
import type { Reply } from '../../../actors/api/inputs.ts';
import type { Request } from '../../../actors/api/shapes.ts';
import type { RequestRecord } from '../../http/request-record.ts';

/** What a card gives the form that answers its request. */
export interface FormProps<Kind extends Request> {
  request: Kind;
  closed: RequestRecord['closed'];
  /** Stands in place of the buttons, once the request is no longer open. */
  verdict: JSX.Element | undefined;
  isDisabled: boolean;
  respond: (replyOf: () => Reply) => void;
}

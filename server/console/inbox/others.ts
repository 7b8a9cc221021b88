import type { Request } from '../../../actors/api/shapes.ts';
import type { Caller } from '../../http/options.ts';

export const WAITS_FOR_OTHERS = {
  approved: 'You have approved it.',
  role: 'You lack the role.',
};

export type WhyOthers = keyof typeof WAITS_FOR_OTHERS;

/**
 * Why a request is not this person's to answer, if it is not. The server still decides: a request does not say
 * whether its starter is barred, or that several rules each want a role.
 */
export function whyOthers(request: Request, caller: Caller): WhyOthers | undefined {
  if (request.type !== 'approval') return undefined;
  if (request.approvals?.some(({ by }) => by === caller.name)) return 'approved';
  const eligible = request.needs?.roles;
  return eligible && !eligible.some((role) => caller.roles?.includes(role)) ? 'role' : undefined;
}

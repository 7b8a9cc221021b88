// Other frameworks mark a tool for approval with a flag. A tool that was spread from one keeps the flag.
import { foldName } from '../../guardrails/normalize/names.ts';
import type { Scope } from '../../guardrails/types.ts';
import type { Tool } from './tool.ts';
import { within } from './within.ts';

const APPROVAL_FLAG =
  /^(?:(?:needs?|requires?)(?:human|user)?)?(?:approval|confirmation)(?:required|needed)?$/;
/** The session waits while the tool's function runs. */
const DECISION_WAIT_MS = 5000;

/** Whether this key is `needsApproval`, `requireApproval`, `requires_confirmation` or the like. */
export function isApprovalFlag(key: string): boolean {
  return APPROVAL_FLAG.test(foldName(key));
}

/** A tool's `approval` says whom to ask. Another framework's, such as `true`, says to ask. */
export function isApprovalRule(approval: unknown): approval is NonNullable<Tool['approval']> {
  return typeof approval === 'function' || (typeof approval === 'object' && approval !== null);
}

/**
 * The reason why a tool's own flag asks for a person, if it does. `needsApproval` may be a function, which
 * is called as the AI SDK calls it. Any other function counts as `true`, since its signature is not known.
 */
export async function flaggedForApproval(
  tool: Tool,
  call: Scope & { id: string; input: () => Promise<unknown> },
): Promise<string | undefined> {
  // A tool that is an instance of a class has `needsApproval()` on its prototype.
  for (const key of new Set(['needsApproval', ...Object.keys(tool).filter(isApprovalFlag)])) {
    let flag: unknown = Reflect.get(tool, key);
    if (key === 'approval' && isApprovalRule(flag)) continue;
    if (key === 'needsApproval' && typeof flag === 'function') {
      const decide = flag.bind(tool);
      const options = { toolCallId: call.id, messages: [], tenant: call.tenant, context: call.context };
      flag = await within(DECISION_WAIT_MS, async () => decide(await call.input(), options));
    }
    if (flag && flag !== 'never') return `The tool's ${key} asks for a person.`;
  }
  return undefined;
}

/** The guards on what goes out. */
export interface InputRules {
  deny: string[];
  blockSecrets: boolean;
}

export interface ContextBudget {
  maxBytes: number;
  summarize?: { model: string; provider?: string; maxInputBytes: number; timeoutMs: number };
}

/** The guards on what comes back. */
export interface ResultRules {
  redact: string[];
  sanitize: boolean;
  contextBudget?: ContextBudget | false;
}

export const guardsInput = ({ deny, blockSecrets }: InputRules): boolean => deny.length > 0 || blockSecrets;

/** A result that these rules rewrite may no longer fit its tool's `outputSchema`. */
export const rewritesResult = ({ redact, sanitize, contextBudget }: ResultRules): boolean =>
  redact.length > 0 || sanitize || Boolean(contextBudget);

export const REDACTED = "[REDACTED]";

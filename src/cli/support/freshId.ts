/** Tells one request from the others of its chat. It is no secret, and loading node:crypto would add 3 ms to a verb. */
export const freshId = (): string => `${Date.now().toString(36)}-${Math.random().toString(36).slice(2)}`

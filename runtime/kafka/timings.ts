/** How long a crashed publisher's open transaction can hold up readers, if nobody fences it first. */
export const TRANSACTION_TIMEOUT_MS = 10_000

/** How long the stable read of a group's offsets waits for an open transaction. */
export const STABLE_READ_MS = 3000

/** How long a rebalance waits for a member that is alive but does not join. */
export function rebalanceTimeoutMs(sessionTimeoutMs: number): number {
  return 2 * sessionTimeoutMs
}

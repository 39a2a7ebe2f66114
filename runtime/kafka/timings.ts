/** How long a crashed publisher's open transaction can hold up readers, if nobody fences it first. */
export const TRANSACTION_TIMEOUT_MS = 10_000

/** How long the stable read of a group's offsets waits for an open transaction. */
export const STABLE_READ_MS = 3000

/** How long a rebalance waits for a member that is alive but does not join. */
export function rebalanceTimeoutMs(sessionTimeoutMs: number): number {
  return 2 * sessionTimeoutMs
}

/** For the TCP, TLS and SASL handshakes together. */
export const CONNECT_TIMEOUT_MS = 5000

/** For a request that a healthy broker answers at once. */
export const REQUEST_TIMEOUT_MS = 5000

/** How long a broker may wait for other brokers before it answers. */
export const REPLICATION_TIMEOUT_MS = 5000

/** For a request that moves records or waits for other brokers. */
export const SLOW_REQUEST_TIMEOUT_MS = 10_000

/** A call starts no further attempt after this long. */
export const RETRY_BUDGET_MS = 10_000

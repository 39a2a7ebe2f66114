/** The server ends a session that is silent this long, which frees the locks of a frozen instance. */
export const SILENT_SESSION_S = 10

/** Outlasts a frozen instance's locks. */
export const LOCK_WAIT_S = SILENT_SESSION_S + 5

/** For one round trip, or for a turn at the pool. It outlasts a lock wait, so the server's own refusal comes first. */
export const REPLY_TIMEOUT_MS = (LOCK_WAIT_S + 5) * 1000

/** For a change of partitions, which removes files and may copy rows. */
export const DDL_TIMEOUT_MS = 120_000

export const CONNECT_TIMEOUT_MS = 10_000

/** A connection idle this long is not used again, so no call races the server's closing of it. */
export const IDLE_MS = (SILENT_SESSION_S * 1000) / 2

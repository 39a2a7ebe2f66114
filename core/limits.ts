/** The longest key or sub-key of a grouped stream, in UTF-8 bytes. Both must fit one MySQL index entry. */
export const MAX_KEY_BYTES = 1024

/** The largest value in a store or an internal topic, and the most that a source's `maxBytes` can allow. */
export const MAX_VALUE_BYTES = 4 * 1024 * 1024

/** The deepest nesting of JSON that is read, and of a value in a store or an internal topic. */
export const MAX_DEPTH = 100

/** The most outputs and processor calls that one record or punctuator call may cause. */
export const MAX_FAN_OUT = 100_000

/** The most bytes that one record or punctuator call may emit. */
export const MAX_FAN_OUT_BYTES = 32 * 1024 * 1024

/** The longest name of a topology, namespace, step or store. */
export const MAX_NAME_LENGTH = 64

/** The most keys that one task's dead letters may hold up. At this many, it reads no more. */
export const MAX_HELD_KEYS = 100_000

/** The most hopping windows that one record may fall into. */
export const MAX_HOPS = 10_000

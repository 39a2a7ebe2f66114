export type JoinType = 'inner' | 'left' | 'outer'
export const SIDES = ['left', 'right'] as const
export type Side = (typeof SIDES)[number]

/** A user's function of the two sides. One that is missing is undefined. */
export type Joiner = (left: unknown, right: unknown, key: string | null) => unknown

export const UNMATCHED = 'unmatched'

/** Whether a value of this side gives a result with no partner. */
export function standsAlone(type: JoinType, side: Side): boolean {
  return type === 'outer' || type === side
}

export function opposite(side: Side): Side {
  return side === 'left' ? 'right' : 'left'
}

import type { KeyWindows } from './key-windows.ts'

/** A way to cut event time into windows. Its members are for Millrace's own use. */
export interface Windows<Kind extends 'time' | 'session' = 'time' | 'session'> {
  readonly kind: Kind
  /** With no grace, how far event time must pass a window's end to close it. */
  readonly closesAfterMs: number
  /** How long closed windows are still needed. */
  readonly recallMs: number
  /** The lowest and the highest end among the windows that a record with this timestamp needs, and how many. */
  reach(timestamp: number): readonly [from: number, to: number, first?: number]
  add(windows: KeyWindows): void
}

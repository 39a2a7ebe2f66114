import { setImmediate as nextTurn } from 'node:timers/promises'

/** The longest that Millrace means to keep a process's timers and sockets waiting. */
const HOLD_MS = 8

/** When this turn's work began. It is the process's, since all its apps share one loop. */
let heldSince: number | undefined

/** As the method of `Clock`, in real time. */
export function breatheIfDue(): Promise<number> | undefined {
  const now = performance.now()
  if (heldSince === undefined) {
    heldSince = now
    setImmediate(() => {
      heldSince = undefined
    })
  }
  return now - heldSince < HOLD_MS ? undefined : nextTurn().then(() => performance.now() - now)
}

import { transportClosed } from '../transport-errors.ts'

type LinkState = 'live' | 'silent' | 'closed'

/** The state of one transport, which its parts watch. */
export class MemoryLink {
  readonly onChange = new Set<() => void>()
  #state: LinkState = 'live'

  get state(): LinkState {
    return this.#state
  }

  become(state: LinkState): void {
    if (this.#state === state || this.#state === 'closed') return
    this.#state = state
    for (const listener of this.onChange) listener()
  }

  checkOpen(): void {
    if (this.#state === 'closed') throw transportClosed()
  }

  /** Returns a trigger that has `work` run soon, once for many calls, and only while the link is live. */
  whenLive(work: () => void): () => void {
    let queued = false
    const run = (): void => {
      queued = false
      if (this.#state === 'live') work()
    }
    const trigger = (): void => {
      if (queued) return
      queued = true
      void Promise.resolve().then(run)
    }
    this.onChange.add(trigger)
    return trigger
  }
}

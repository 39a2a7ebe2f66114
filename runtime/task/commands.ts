import type { Command } from '../../state/backend.ts'
import type { Wiring } from './wiring.ts'

/** What operators have asked of one task's steps, and it has yet to do. */
export class Commands {
  readonly waiting: Exclude<Command, { kind: 'reopen' }>[] = []
  readonly #processors: Wiring['processors']
  /** A command stays listed until its checkpoint commits. */
  #known = new Set<number>()

  constructor(processors: Wiring['processors']) {
    this.#processors = processors
  }

  /** `listed` are all that MySQL lists for this task. */
  offer(listed: readonly Command[]): void {
    const mine = listed.flatMap((command) => {
      if (command.kind === 'reopen') return []
      const deadlines = this.#processors.get(command.step)?.station.deadlines
      return deadlines && (command.kind === 'release' || deadlines.has(command.punctuator)) ? command : []
    })
    this.waiting.push(...mine.filter(({ id }) => !this.#known.has(id)))
    this.#known = new Set(mine.map(({ id }) => id))
  }
}

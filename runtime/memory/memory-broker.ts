import type { Clock } from '../../core/clock.ts'
import { MemoryGroup } from './memory-group.ts'
import { MemoryTopics } from './memory-topics.ts'
import { MemoryTransactions } from './memory-transactions.ts'

/** The server side, which all transports of one cluster share. */
export class MemoryBroker {
  readonly clock: Clock
  readonly topics = new MemoryTopics()
  readonly transactions: MemoryTransactions
  readonly #groups = new Map<string, MemoryGroup>()

  constructor(clock: Clock) {
    this.clock = clock
    this.transactions = new MemoryTransactions(clock, this.topics)
  }

  group(name: string): MemoryGroup {
    let group = this.#groups.get(name)
    if (!group) {
      group = new MemoryGroup(this.clock)
      this.#groups.set(name, group)
    }
    return group
  }
}

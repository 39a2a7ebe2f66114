import type { Clock } from '../../core/clock.ts'
import { TRANSACTION_TIMEOUT_MS } from '../kafka/timings.ts'
import type { GroupOffset } from '../transport.ts'
import { publisherFenced } from '../transport-errors.ts'
import type { MemoryGroup } from './memory-group.ts'
import type { MemoryLog } from './memory-log.ts'
import type { MemoryTopics } from './memory-topics.ts'

export interface Transaction {
  readonly deadline: number
  readonly logs: Set<MemoryLog>
  readonly offsets: { readonly group: MemoryGroup; readonly log: MemoryLog; readonly offset: GroupOffset }[]
}

/** The transaction coordinator. */
export class MemoryTransactions {
  readonly onEnd = new Set<() => void>()
  readonly #clock: Clock
  readonly #topics: MemoryTopics
  readonly #epochs = new Map<string, number>()
  /** Oldest first. */
  readonly #open = new Map<string, Transaction>()
  #watching = false

  constructor(clock: Clock, topics: MemoryTopics) {
    this.#clock = clock
    this.#topics = topics
  }

  /** Aborts the id's open transaction, and returns its new epoch. */
  fence(id: string): number {
    const epoch = (this.#epochs.get(id) ?? -1) + 1
    this.#epochs.set(id, epoch)
    this.#end(id, false)
    return epoch
  }

  /** The id's open transaction, begun now if there is none. */
  open(id: string, epoch: number): Transaction {
    this.#checkEpoch(id, epoch)
    let transaction = this.#open.get(id)
    if (!transaction) {
      transaction = { deadline: this.#clock.now() + TRANSACTION_TIMEOUT_MS, logs: new Set(), offsets: [] }
      this.#open.set(id, transaction)
      this.#watch()
    }
    return transaction
  }

  commit(id: string, epoch: number): void {
    this.#checkEpoch(id, epoch)
    this.#end(id, true)
  }

  holdsOffsets(group: MemoryGroup, logs: readonly (MemoryLog | undefined)[]): boolean {
    return this.#open.values().some(({ offsets }) => offsets.some((it) => it.group === group && logs.includes(it.log)))
  }

  #checkEpoch(id: string, epoch: number): void {
    if (this.#epochs.get(id) !== epoch) throw publisherFenced(id)
  }

  #end(id: string, committed: boolean): void {
    const transaction = this.#open.get(id)
    if (!transaction) return
    this.#open.delete(id)
    for (const log of transaction.logs) log.endTransaction(id, committed)
    if (committed) for (const { group, log, offset } of transaction.offsets) group.offsets.set(log, offset)
    for (const log of transaction.logs) this.#topics.announce(log)
    for (const listener of this.onEnd) listener()
  }

  /** One alarm serves all transactions, because a cancelled one would stay in the clock until its time. */
  #watch(): void {
    const oldest = this.#open.values().next().value
    if (this.#watching || !oldest) return
    this.#watching = true
    this.#clock.at(oldest.deadline, () => {
      this.#watching = false
      for (const [id, { deadline }] of this.#open) if (deadline <= this.#clock.now()) this.fence(id)
      this.#watch()
    })
  }
}

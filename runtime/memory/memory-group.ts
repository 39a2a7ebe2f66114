import type { Cancel, Clock } from '../../core/clock.ts'
import type { GroupOffset, Membership, TopicPartition } from '../transport.ts'
import type { MemoryLog } from './memory-log.ts'

/** What the coordinator expects of a member next. */
export type Duty = 'join' | 'wait' | 'assign' | 'work'

/** The coordinator of one consumer group, on the eager protocol. */
export class MemoryGroup {
  /** Keyed by log, so that a recreated topic has none. */
  readonly offsets = new Map<MemoryLog, GroupOffset>()
  readonly onChange = new Set<() => void>()
  readonly #clock: Clock
  /** Oldest first, which makes the first the leader. */
  readonly #members = new Set<string>()
  #joined = new Map<string, Buffer>()
  #assignment: ReadonlyMap<string, readonly TopicPartition[]> = new Map()
  #phase: 'joining' | 'syncing' | 'stable' = 'stable'
  #generation = 0
  #admitted = 0
  #timeoutMs = 0
  #cancelTimeout: Cancel | undefined

  constructor(clock: Clock) {
    this.#clock = clock
  }

  get members(): string[] {
    return [...this.#members]
  }

  get generation(): number {
    return this.#generation
  }

  /** Each member's data, for the leader. */
  get subscriptions(): ReadonlyMap<string, Buffer> {
    return this.#joined
  }

  dutyOf(memberId: string): Duty {
    if (!this.#members.has(memberId)) return 'join'
    if (this.#phase === 'joining') return this.#joined.has(memberId) ? 'wait' : 'join'
    if (this.#phase === 'stable') return 'work'
    return this.#members.values().next().value === memberId ? 'assign' : 'wait'
  }

  partitionsOf(memberId: string): readonly TopicPartition[] {
    return this.#assignment.get(memberId) ?? []
  }

  /** Kafka checks neither who owns a partition, nor a commit that claims no membership at all. */
  accepts({ generation, memberId }: Membership): boolean {
    if (generation < 0 && memberId === '') return true
    return generation === this.#generation && this.#members.has(memberId)
  }

  /** Returns the member's id, which is a new one if the group does not know it. */
  join(knownAs: string, data: Buffer, rebalanceTimeoutMs: number): string {
    const memberId = this.#members.has(knownAs) ? knownAs : `member-${++this.#admitted}`
    this.#members.add(memberId)
    this.#timeoutMs = rebalanceTimeoutMs
    this.#startRebalance()
    this.#joined.set(memberId, data)
    this.#advance()
    return memberId
  }

  sync(assignment: ReadonlyMap<string, readonly TopicPartition[]>): void {
    this.#assignment = assignment
    this.#phase = 'stable'
    this.#advance()
  }

  remove(memberId: string): void {
    if (!this.#members.delete(memberId)) return
    this.#startRebalance()
    this.#joined.delete(memberId)
    this.#advance()
  }

  #startRebalance(): void {
    if (this.#phase === 'joining') return
    this.#phase = 'joining'
    this.#joined = new Map()
    this.#cancelTimeout = this.#clock.at(this.#clock.now() + this.#timeoutMs, () => {
      for (const memberId of [...this.#members]) if (!this.#joined.has(memberId)) this.remove(memberId)
    })
  }

  #advance(): void {
    if (this.#phase === 'joining' && this.#joined.size === this.#members.size) {
      this.#cancelTimeout?.()
      this.#generation++
      this.#phase = 'syncing'
    }
    for (const listener of this.onChange) listener()
  }
}

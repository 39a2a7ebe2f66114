import type { Cancel, Clock } from '../../core/clock.ts'
import { rebalanceTimeoutMs } from '../kafka/timings.ts'
import type { Member, MemberOptions, Membership } from '../transport.ts'
import { membershipLost } from '../transport-errors.ts'
import type { MemoryGroup } from './memory-group.ts'
import type { MemoryLink } from './memory-link.ts'

/** Sends no heartbeats: it hears of each change at once, and its session runs out only while the link is silent. */
export class MemoryMember implements Member {
  readonly #clock: Clock
  readonly #group: MemoryGroup
  readonly #link: MemoryLink
  readonly #options: MemberOptions
  readonly #poke: () => void
  #id = ''
  #announced: number | undefined
  #preparing = false
  #prepared: Buffer | undefined
  #wantsRejoin = false
  #left = false
  #cancelExpiry: Cancel | undefined

  constructor(clock: Clock, group: MemoryGroup, link: MemoryLink, options: MemberOptions) {
    this.#clock = clock
    this.#group = group
    this.#link = link
    this.#options = options
    this.#poke = link.whenLive(() => this.#step())
    link.onChange.add(() => this.#watchSession())
    group.onChange.add(this.#poke)
    this.#poke()
  }

  async confirm(membership: Membership): Promise<void> {
    this.#link.checkOpen()
    const stable = this.#group.dutyOf(membership.memberId) === 'work' && this.#group.accepts(membership)
    if (!stable) throw membershipLost(this.#options.group, membership)
  }

  rejoin(): void {
    this.#wantsRejoin = true
    this.#poke()
  }

  async leave(): Promise<void> {
    this.#left = true
    this.#group.onChange.delete(this.#poke)
    if (this.#link.state !== 'closed') this.#group.remove(this.#id)
  }

  #step(): void {
    if (this.#left || this.#preparing) return
    const group = this.#group
    if (this.#prepared) {
      this.#id = group.join(this.#id, this.#prepared, rebalanceTimeoutMs(this.#options.sessionTimeoutMs))
      this.#prepared = undefined
      return
    }
    const duty = group.dutyOf(this.#id)
    if (duty === 'assign') group.sync(this.#options.assign(group.subscriptions))
    else if (duty === 'work' && this.#announced !== group.generation) this.#announce()
    else if (duty === 'join' || (duty === 'work' && this.#wantsRejoin)) void this.#prepare()
  }

  #announce(): void {
    const { generation } = this.#group
    this.#announced = generation
    this.#options.joined({ generation, memberId: this.#id }, this.#group.partitionsOf(this.#id))
    this.#poke()
  }

  async #prepare(): Promise<void> {
    this.#wantsRejoin = false
    this.#preparing = true
    this.#prepared = await this.#options.beforeJoin()
    this.#preparing = false
    this.#poke()
  }

  #watchSession(): void {
    if (this.#link.state === 'live') {
      this.#cancelExpiry?.()
      this.#cancelExpiry = undefined
    } else if (!this.#left) {
      const expiry = this.#clock.now() + this.#options.sessionTimeoutMs
      this.#cancelExpiry ??= this.#clock.at(expiry, () => this.#group.remove(this.#id))
    }
    if (this.#link.state === 'closed') this.#group.onChange.delete(this.#poke)
  }
}

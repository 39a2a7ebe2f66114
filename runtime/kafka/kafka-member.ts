import { heartbeatV4, joinGroupV9, leaveGroupV5, syncGroupV5 } from '@platformatic/kafka'
import { messageOf } from '../../core/errors.ts'
import type { Logger } from '../../core/logger.ts'
import type { Member, MemberOptions, Membership, TopicPartition } from '../transport.ts'
import { membershipLost } from '../transport-errors.ts'
import type { Answer, Request } from './broker-connection.ts'
import type { Channel } from './channel.ts'
import type { Cluster } from './cluster.ts'
import {
  decodeAssignment,
  encodeAssignment,
  encodeSubscription,
  PROTOCOL_NAME,
  PROTOCOL_TYPE,
  subscriptionData,
} from './consumer-protocol.ts'
import { Coordinator } from './coordinator.ts'
import { refusalError, Setback, wasRefused } from './setback.ts'
import { REQUEST_TIMEOUT_MS, rebalanceTimeoutMs } from './timings.ts'
import { TroubleLog } from './trouble-log.ts'

const HEARTBEAT_MS = 250
const LEAVE_BUDGET_MS = 1000
const JOIN_AGAIN = ['REBALANCE_IN_PROGRESS', 'ILLEGAL_GENERATION', 'UNKNOWN_MEMBER_ID']

/** A member of a group on the classic eager protocol. Its heartbeats go on during `beforeJoin`. */
export class KafkaMember implements Member {
  readonly #cluster: Cluster
  readonly #options: MemberOptions
  readonly #logger: Logger
  readonly #trouble: TroubleLog
  readonly #coordinator: Coordinator
  readonly #channel: Channel
  #memberId = ''
  /** From the end of one join until the next is sent. */
  #membership: Membership | undefined
  #joins = 0
  #mustJoin = true
  #joining = false
  #leaving: Promise<void> | undefined

  constructor(cluster: Cluster, options: MemberOptions, logger: Logger) {
    this.#cluster = cluster
    this.#options = options
    this.#logger = logger
    this.#trouble = new TroubleLog(logger, `take part in group "${options.group}"`)
    this.#coordinator = new Coordinator(cluster, 'group', options.group)
    this.#channel = cluster.newChannel()
    this.rejoin()
  }

  confirm(membership: Membership): Promise<void> {
    return this.#cluster.lifetime.persist(async () => {
      const current = this.#membership
      const same = current?.generation === membership.generation && current.memberId === membership.memberId
      if (!same || !(await this.#heartbeat(current))) throw membershipLost(this.#options.group, membership)
    })
  }

  rejoin(): void {
    this.#mustJoin = true
    if (this.#joining) return
    this.#joining = true
    queueMicrotask(() => void this.#joinUntilSettled())
  }

  /** Never rejects: a member that cannot say goodbye is dropped when its session runs out. */
  leave(): Promise<void> {
    this.#membership = undefined
    this.#leaving ??= this.#sayGoodbye()
    return this.#leaving
  }

  get #active(): boolean {
    return !this.#leaving && !this.#cluster.lifetime.ended
  }

  async #joinUntilSettled(): Promise<void> {
    while (this.#mustJoin && this.#active) {
      this.#mustJoin = false
      try {
        if (!(await this.#join())) this.#mustJoin = true
      } catch (error) {
        this.#mustJoin = true
        if (this.#active) await this.#cluster.lifetime.pause(this.#trouble.failed(error))
      }
    }
    this.#joining = false
  }

  /** False if the group moved on before this member had its assignment. */
  async #join(): Promise<boolean> {
    const data = await this.#options.beforeJoin()
    this.#membership = undefined
    const joined = await this.#enter(encodeSubscription(this.#options.topics, ++this.#joins, data))
    if (!joined || !this.#active) return false
    const partitions = await this.#sync(joined)
    if (!partitions || !this.#active) return false
    const membership = { generation: joined.generationId, memberId: joined.memberId }
    this.#membership = membership
    this.#trouble.succeeded()
    void this.#keepAlive(membership)
    this.#options.joined(membership, partitions)
    return true
  }

  async #enter(metadata: Buffer): Promise<joinGroupV9.JoinGroupResponse | undefined> {
    const { group, sessionTimeoutMs } = this.#options
    const waitMs = rebalanceTimeoutMs(sessionTimeoutMs)
    const protocols = [{ name: PROTOCOL_NAME, metadata }]
    const { body, refusals } = await this.#askPatiently((to) =>
      joinGroupV9.api.async(to, group, sessionTimeoutMs, waitMs, this.#memberId, null, PROTOCOL_TYPE, protocols, null),
    )
    const [refusal] = refusals
    if (refusal === undefined || refusal === 'MEMBER_ID_REQUIRED') this.#memberId = body.memberId ?? ''
    if (refusal === 'MEMBER_ID_REQUIRED') return this.#enter(metadata)
    return this.#accepted(refusal, 'admit a member to') ? body : undefined
  }

  async #sync(joined: joinGroupV9.JoinGroupResponse): Promise<TopicPartition[] | undefined> {
    const { generationId, memberId, leader, members } = joined
    const assignments = leader === memberId ? this.#assign(members) : []
    const { group } = this.#options
    const { body, refusals } = await this.#askPatiently((to) =>
      syncGroupV5.api.async(to, group, generationId, memberId, null, PROTOCOL_TYPE, PROTOCOL_NAME, assignments),
    )
    return this.#accepted(refusals[0], 'hand out the assignment of') ? decodeAssignment(body.assignment) : undefined
  }

  #assign(members: readonly joinGroupV9.JoinGroupResponseMember[]): syncGroupV5.SyncGroupRequestAssignment[] {
    const data = new Map(members.map(({ memberId, metadata }) => [memberId, subscriptionData(metadata as Buffer)]))
    const assigned = this.#options.assign(data)
    return members.map(({ memberId }) => ({ memberId, assignment: encodeAssignment(assigned.get(memberId) ?? []) }))
  }

  async #keepAlive(membership: Membership): Promise<void> {
    const current = (): boolean => this.#membership === membership && this.#active
    for (
      await this.#cluster.lifetime.pause(HEARTBEAT_MS);
      current();
      await this.#cluster.lifetime.pause(HEARTBEAT_MS)
    ) {
      try {
        await this.#heartbeat(membership)
        this.#trouble.succeeded()
      } catch (error) {
        if (current()) this.#trouble.failed(error)
      }
    }
  }

  /** Tells whether the group is stable in this membership, and has the member join again if it is not. */
  async #heartbeat(membership: Membership): Promise<boolean> {
    const { group, sessionTimeoutMs } = this.#options
    // Short enough to try a second connection within the session.
    const timeoutMs = Math.min(Math.max(sessionTimeoutMs / 3, 1000), REQUEST_TIMEOUT_MS)
    const { refusals } = await this.#coordinator.ask(
      this.#channel,
      (to) => heartbeatV4.api.async(to, group, membership.generation, membership.memberId, null),
      timeoutMs,
      () => this.#require(this.#membership === membership),
    )
    if (this.#membership !== membership) return false
    const stable = this.#accepted(refusals[0], 'keep a member in')
    if (!stable && !this.#joining) this.rejoin()
    return stable
  }

  /** For the requests that the coordinator holds until the other members are ready. */
  #askPatiently<Body>(request: Request<Body>): Promise<Answer<Body>> {
    const timeoutMs = rebalanceTimeoutMs(this.#options.sessionTimeoutMs) + REQUEST_TIMEOUT_MS
    return this.#coordinator.ask(this.#channel, request, timeoutMs, () => this.#require(this.#active))
  }

  #require(stillWanted: boolean): void {
    if (!stillWanted) throw new Setback('refused', 'The membership ended before the request was sent.')
  }

  /** False if the remedy is to join again. Throws for any other refusal. */
  #accepted(refusal: string | undefined, action: string): boolean {
    if (refusal === undefined) return true
    if (!JOIN_AGAIN.includes(refusal)) throw refusalError(refusal, `${action} group "${this.#options.group}"`)
    if (refusal === 'UNKNOWN_MEMBER_ID') this.#memberId = ''
    return false
  }

  async #sayGoodbye(): Promise<void> {
    const { group } = this.#options
    const { lifetime } = this.#cluster
    // The coordinator may be holding a join on this connection.
    this.#channel.hangUp()
    if (this.#memberId === '') return
    const members = [{ memberId: this.#memberId, groupInstanceId: null, reason: null }]
    const attempt = async (): Promise<void> => {
      const { refusals } = await this.#coordinator.ask(this.#channel, (to) =>
        leaveGroupV5.api.async(to, group, members),
      )
      this.#accepted(refusals[0], 'let a member leave')
    }
    try {
      await lifetime.persist(attempt, { budgetMs: LEAVE_BUDGET_MS, when: wasRefused })
    } catch (error) {
      const outlook = `Cannot leave group "${group}", so the others take over only after the session timeout.`
      if (!lifetime.ended) this.#logger.warn({}, `${outlook} ${messageOf(error)}`)
    } finally {
      this.#channel.hangUp()
    }
  }
}

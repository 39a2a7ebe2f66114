import {
  addOffsetsToTxnV3,
  addPartitionsToTxnV3,
  endTxnV3,
  initProducerIdV4,
  txnOffsetCommitV3,
} from '@platformatic/kafka'
import { FencedError } from '../../core/errors.ts'
import type { GroupOffset, Membership, PartitionBatch, TransactionalPublisher } from '../transport.ts'
import { membershipLost, publisherNotReady } from '../transport-errors.ts'
import { BatchSender, toUnsent, type Unsent } from './batch-sender.ts'
import type { Request } from './broker-connection.ts'
import { byTopic } from './by-topic.ts'
import type { Channel } from './channel.ts'
import type { Cluster } from './cluster.ts'
import { Coordinator } from './coordinator.ts'
import { Leaders } from './leaders.ts'
import type { Producer } from './produce-request.ts'
import { outputError, outputNotFound, transactionError } from './publish-errors.ts'
import { refusalName, throwWorst, wasRefused } from './setback.ts'
import { SLOW_REQUEST_TIMEOUT_MS, TRANSACTION_TIMEOUT_MS } from './timings.ts'

interface Epoch extends Producer {
  readonly sender: BatchSender
  /** The keys of the partitions in the open transaction. */
  readonly enlisted: Set<string>
  open: boolean
}

const OUT_OF_DATE = ['ILLEGAL_GENERATION', 'UNKNOWN_MEMBER_ID', 'REBALANCE_IN_PROGRESS', 'GROUP_ID_NOT_FOUND']

/** The request versions are pinned: later ones of AddPartitionsToTxn are for brokers, and need their rights. */
export class KafkaPublisher implements TransactionalPublisher {
  readonly #cluster: Cluster
  readonly #channel: Channel
  readonly #id: string
  readonly #leaders: Leaders
  readonly #coordinator: Coordinator
  readonly #groups = new Map<string, Coordinator>()
  #epoch: Epoch | undefined

  constructor(cluster: Cluster, channel: Channel, transactionalId: string) {
    this.#cluster = cluster
    this.#channel = channel
    this.#id = transactionalId
    this.#leaders = new Leaders(cluster, outputNotFound)
    this.#coordinator = new Coordinator(cluster, 'transactional id', transactionalId)
  }

  /** Names the open transaction, for `settle`. It stays true until this id's next transaction or epoch. */
  get receipt(): string {
    if (!this.#epoch) throw publisherNotReady(this.#id)
    return [this.#id, this.#epoch.producerId, this.#epoch.producerEpoch].join(' ')
  }

  /** Commits the transaction of that producer and epoch if it is still open, and tells whether it is committed. */
  async settle(producerId: bigint, producerEpoch: number): Promise<boolean> {
    try {
      await this.#cluster.lifetime.persist(() =>
        this.#ask('commit a transaction', (to) => endTxnV3.api.async(to, this.#id, producerId, producerEpoch, true)),
      )
      return true
    } catch (error) {
      if (error instanceof FencedError) return false
      throw error
    }
  }

  async init(): Promise<void> {
    this.#epoch = undefined
    // A broker that went silent may hold several of these roles, and each would take a timeout to find out.
    for (const route of [this.#leaders, this.#coordinator, ...this.#groups.values()]) route.forget()
    // Safe to repeat even when unanswered: the worst that a late one can do is to fence this publisher.
    const { producerId, producerEpoch } = await this.#cluster.lifetime.persist(() =>
      this.#ask('start an epoch', (to) => initProducerIdV4.api.async(to, this.#id, TRANSACTION_TIMEOUT_MS, -1n, -1)),
    )
    const producer = { transactionalId: this.#id, producerId, producerEpoch }
    const sender = new BatchSender(producer, this.#channel, this.#leaders)
    this.#epoch = { ...producer, sender, enlisted: new Set(), open: false }
  }

  send(batches: readonly PartitionBatch[]): Promise<void> {
    return this.#inEpoch(async (epoch) => {
      const queues = toUnsent(batches)
      const fresh = queues.filter(({ key }) => !epoch.enlisted.has(key))
      if (fresh.length > 0) await this.#retryRefusals(() => this.#enlist(epoch, fresh))
      await this.#retryRefusals(() => epoch.sender.drain(queues))
    })
  }

  sendOffsets(group: string, membership: Membership, offsets: readonly GroupOffset[]): Promise<void> {
    return this.#inEpoch(async (epoch) => {
      const { producerId, producerEpoch } = epoch
      epoch.open = true
      await this.#retryRefusals(() =>
        this.#ask(`add the offsets of group "${group}" to a transaction`, (to) =>
          addOffsetsToTxnV3.api.async(to, this.#id, producerId, producerEpoch, group),
        ),
      )
      await this.#retryRefusals(() => this.#commitOffsets(epoch, group, membership, offsets))
    })
  }

  commit(): Promise<void> {
    return this.#inEpoch(async (epoch) => {
      if (!epoch.open) return
      const { producerId, producerEpoch } = epoch
      await this.#retryRefusals(() =>
        this.#ask('commit a transaction', (to) => endTxnV3.api.async(to, this.#id, producerId, producerEpoch, true)),
      )
      epoch.open = false
      epoch.enlisted.clear()
    })
  }

  async #inEpoch(call: (epoch: Epoch) => Promise<void>): Promise<void> {
    this.#cluster.lifetime.checkOpen()
    const epoch = this.#epoch
    if (!epoch) throw publisherNotReady(this.#id)
    try {
      await call(epoch)
    } catch (error) {
      if (this.#epoch === epoch) this.#epoch = undefined
      throw error
    }
  }

  /** These requests name no transaction, so a late copy of an unanswered one would act on the next. */
  #retryRefusals<T>(attempt: () => Promise<T>): Promise<T> {
    return this.#cluster.lifetime.persist(attempt, { when: wasRefused })
  }

  async #ask<Body>(action: string, request: Request<Body>): Promise<Body> {
    const { body, refusals } = await this.#coordinator.ask(this.#channel, request, SLOW_REQUEST_TIMEOUT_MS)
    if (refusals.length > 0) throw transactionError(this.#id, refusals[0], action)
    return body
  }

  async #enlist(epoch: Epoch, queues: readonly Unsent[]): Promise<void> {
    // The coordinator cannot tell a missing topic from one that it has yet to hear of. This can.
    await this.#leaders.find(queues)
    const { transactionalId, producerId, producerEpoch } = epoch
    const topics = byTopic(queues, ({ partition }) => partition)
    const transaction = { transactionalId, producerId, producerEpoch, verifyOnly: false, topics }
    epoch.open = true
    const { body, refusals } = await this.#coordinator.ask(
      this.#channel,
      (to) => addPartitionsToTxnV3.api.async(to, [transaction]),
      SLOW_REQUEST_TIMEOUT_MS,
    )
    if (refusals.length === 0) {
      for (const { key } of queues) epoch.enlisted.add(key)
      return
    }
    if (refusals.includes('UNKNOWN_TOPIC_OR_PARTITION')) this.#leaders.forget()
    const errors = new Map<string, Error>()
    for (const { name: topic, resultsByPartition } of body.resultsByTransaction[0].topicResults) {
      for (const { partitionIndex: partition, partitionErrorCode } of resultsByPartition) {
        const refusal = refusalName(partitionErrorCode)
        if (partitionErrorCode === 0 || refusal === 'OPERATION_NOT_ATTEMPTED' || errors.has(refusal)) continue
        errors.set(refusal, outputError(this.#id, { topic, partition }, refusal))
      }
    }
    throwWorst([...errors.values()])
    throw transactionError(this.#id, refusals[0], 'add partitions to a transaction')
  }

  async #commitOffsets(
    { producerId, producerEpoch }: Epoch,
    group: string,
    membership: Membership,
    offsets: readonly GroupOffset[],
  ): Promise<void> {
    const coordinator = this.#groups.get(group) ?? new Coordinator(this.#cluster, 'group', group)
    this.#groups.set(group, coordinator)
    const { generation, memberId } = membership
    const topics = byTopic(offsets, ({ partition, offset, metadata }) => ({
      partitionIndex: partition,
      committedOffset: BigInt(offset),
      committedLeaderEpoch: -1,
      committedMetadata: metadata,
    }))
    const { refusals } = await coordinator.ask(
      this.#channel,
      (to) =>
        txnOffsetCommitV3.api.async(to, this.#id, group, producerId, producerEpoch, generation, memberId, null, topics),
      SLOW_REQUEST_TIMEOUT_MS,
    )
    if (refusals.some((refusal) => OUT_OF_DATE.includes(refusal))) throw membershipLost(group, membership)
    const action = `commit the offsets of group "${group}"`
    throwWorst([...new Set(refusals)].map((refusal) => transactionError(this.#id, refusal, action)))
  }
}

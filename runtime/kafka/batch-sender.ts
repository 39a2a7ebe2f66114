import type { Address } from '../../core/address.ts'
import { MIB } from '../../core/units.ts'
import { BATCH } from '../record-batch.ts'
import type { PartitionBatch, TopicPartition } from '../transport.ts'
import { batchTooLarge } from '../transport-errors.ts'
import { partitionKey } from './by-topic.ts'
import type { Channel } from './channel.ts'
import type { Leaders } from './leaders.ts'
import { type Producer, produceRequest } from './produce-request.ts'
import { outputError } from './publish-errors.ts'
import { refusalName, throwWorst } from './setback.ts'
import { SLOW_REQUEST_TIMEOUT_MS } from './timings.ts'

/** One partition's batches that no leader has acknowledged yet, in order. */
export interface Unsent extends TopicPartition {
  readonly key: string
  readonly batches: Buffer[]
}

const REQUEST_BYTES = 8 * MIB
const SEQUENCE_LIMIT = 2 ** 31

export function toUnsent(outputs: readonly PartitionBatch[]): Unsent[] {
  const groups = Map.groupBy(outputs, ({ topic, partition }) => partitionKey(topic, partition))
  return Array.from(groups, ([key, group]) => {
    const [{ topic, partition }] = group
    return { key, topic, partition, batches: group.map(({ batch }) => batch) }
  })
}

/** The queues whose first batches make up the next request. */
function nextRound(queues: readonly Unsent[]): Unsent[] {
  const round: Unsent[] = []
  let bytes = 0
  for (const queue of queues) {
    if (bytes >= REQUEST_BYTES) break
    if (queue.batches.length === 0) continue
    round.push(queue)
    bytes += queue.batches[0].length
  }
  return round
}

/** Writes one epoch's batches to their leaders, and numbers them. */
export class BatchSender {
  readonly #producer: Producer
  readonly #channel: Channel
  readonly #leaders: Leaders
  readonly #sequences = new Map<string, number>()

  constructor(producer: Producer, channel: Channel, leaders: Leaders) {
    this.#producer = producer
    this.#channel = channel
    this.#leaders = leaders
  }

  /** One attempt. It takes each acknowledged batch off its queue, so the next attempt sends only the rest. */
  drain(queues: readonly Unsent[]): Promise<void> {
    const waiting = queues.filter(({ batches }) => batches.length > 0)
    return this.#leaders.each(waiting, async (address, share) => {
      for (let round = nextRound(share); round.length > 0; round = nextRound(share)) await this.#send(address, round)
    })
  }

  async #send(address: Address, round: readonly Unsent[]): Promise<void> {
    const heads = round.map(({ topic, partition, key, batches }) => ({
      topic,
      partition,
      batch: batches[0],
      sequence: this.#sequences.get(key) ?? 0,
    }))
    const { body } = await this.#channel.ask(address, produceRequest(this.#producer, heads), SLOW_REQUEST_TIMEOUT_MS)
    const results = new Map(
      body.responses.flatMap(({ name, partitionResponses }) =>
        partitionResponses.map((result) => [partitionKey(name, result.index), result]),
      ),
    )
    const errors: Error[] = []
    for (const [index, { key, batches }] of round.entries()) {
      const head = heads[index]
      const { errorCode = -1, errorMessage } = results.get(key) ?? {}
      const refusal = refusalName(errorCode)
      if (errorCode === 0) {
        this.#sequences.set(key, (head.sequence + head.batch.readInt32BE(BATCH.count)) % SEQUENCE_LIMIT)
        batches.shift()
      } else if (refusal === 'MESSAGE_TOO_LARGE') {
        errors.push(batchTooLarge(head, head.batch.length))
      } else {
        errors.push(outputError(this.#producer.transactionalId, head, refusal, errorMessage))
      }
    }
    throwWorst(errors)
  }
}

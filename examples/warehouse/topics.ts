import { json, type SealReason, type Serde, string, type Topic, topic } from 'millrace'
import { type Item, type TransferRequest, transferRequest } from './request.ts'
import type { Settings } from './settings.ts'

export interface TransferBatch {
  batch_id: string
  location_id: string
  order_ids: string[]
  items: Item[]
  flushed_at: string
  reason: SealReason
}

export interface TransferAmendment {
  amendment_id: string
  batch_id: string
  location_id: string
  order_id: string
  previous: TransferRequest
  request: TransferRequest
}

export interface Topics {
  readonly requests: Topic<TransferRequest>
  readonly batches: Topic<TransferBatch>
  readonly amendments: Topic<TransferAmendment>
  readonly deadLetters: string
}

/** Where the job makes its own key, the producer's may be any bytes at all. */
const ignoredKey: Serde<string> = { encode: (key) => key, decode: () => '' }

export function topicsFor({ inputTopic, topicPrefix, keyed, partitioner }: Settings): Topics {
  return {
    requests: topic(inputTopic, { key: keyed ? string() : ignoredKey, value: json(transferRequest), partitioner }),
    batches: topic(`${topicPrefix}-batches`, { value: json<TransferBatch>() }),
    amendments: topic(`${topicPrefix}-amendments`, { value: json<TransferAmendment>() }),
    deadLetters: `${topicPrefix}-dead-letters`,
  }
}

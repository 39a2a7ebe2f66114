import { BatchReader, type RawRecord } from './record-batch.ts'
import type { Feed, Fetched, TopicPartition, Transport } from './transport.ts'

export interface OffsetRange extends TopicPartition {
  readonly topicId: string
  readonly from: number
  /** The first offset that is left out. */
  readonly to: number
}

/** The committed records of a range, with no group. It holds one fetch at a time, and waits out open transactions. */
export async function* readRange(
  transport: Transport,
  { from, to, ...source }: OffsetRange,
): AsyncGenerator<RawRecord> {
  let offset = from
  let asked: PromiseWithResolvers<Fetched> | undefined
  let failure: Error | undefined
  const feed: Feed = {
    ...source,
    wanted: () => (asked ? offset : undefined),
    deliver(fetched) {
      asked?.resolve(fetched)
      asked = undefined
    },
    fail(error) {
      failure = error
      asked?.reject(error)
    },
  }
  transport.reader.add(feed)
  try {
    while (offset < to) {
      if (failure) throw failure
      asked = Promise.withResolvers()
      const { promise } = asked
      transport.reader.wake()
      const { batches, nextOffset } = await promise
      for (const batch of batches) {
        const reader = new BatchReader(transport.decompress(batch))
        for (let record = reader.next(); record && record.offset < to; record = reader.next()) {
          if (record.offset >= offset) yield record
        }
      }
      offset = nextOffset
    }
  } finally {
    transport.reader.remove(feed)
  }
}

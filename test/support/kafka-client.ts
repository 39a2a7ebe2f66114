import { randomUUID } from 'node:crypto'
import { Consumer, FetchIsolationLevels, Producer } from '@platformatic/kafka'
import { expect, onTestFinished } from 'vitest'
import { kafkaBrokers } from './services.ts'

export interface Outgoing {
  readonly key?: string | Buffer
  /** Null is a tombstone. Any other object is sent as JSON. */
  readonly value: object | null
  readonly partition?: number
  readonly timestamp?: number
}

export interface Received {
  readonly key: Buffer | null
  readonly value: Buffer | null
  readonly headers: Record<string, string>
  readonly partition: number
  /** By `performance.now()`. */
  readonly seenAt: number
}

export interface Tail<V> {
  readonly records: readonly Received[]
  values(): V[]
  /** Waits for at least this many. */
  first(count: number): Promise<V[]>
  /** Waits until it has read all that was written before the call. */
  all(): Promise<V[]>
}

export type Send = (topic: string, records: readonly Outgoing[]) => Promise<void>

const connection = (): { clientId: string; bootstrapBrokers: string[] } => ({
  clientId: 'millrace-tests',
  bootstrapBrokers: kafkaBrokers ?? [],
})

/** A producer that shares no code with Millrace, and is closed when the test ends. */
export function sender(): Send {
  const producer = new Producer(connection())
  onTestFinished(() => producer.close())
  return async (topic, records) => {
    const messages = records.map(({ key, value, partition, timestamp }) => ({
      topic,
      partition,
      key: typeof key === 'string' ? Buffer.from(key) : key,
      value: Buffer.isBuffer(value) ? value : value ? Buffer.from(JSON.stringify(value)) : undefined,
      timestamp: BigInt(timestamp ?? Date.now()),
    }))
    await producer.send({ messages, acks: -1 })
  }
}

/** Follows a topic with `read_committed` until the test ends, through a consumer that shares no code with Millrace. */
export async function tail<V>(topic: string): Promise<Tail<V>> {
  const consumer = new Consumer({ ...connection(), groupId: randomUUID() })
  onTestFinished(() => consumer.close(true))
  const stream = await consumer.consume({
    topics: [topic],
    isolationLevel: FetchIsolationLevels.READ_COMMITTED,
    mode: 'earliest',
    autocommit: false,
    maxWaitTime: 100,
  })
  const records: Received[] = []
  const endKey = randomUUID()
  let ends = 0
  stream.on('data', ({ key = null, value = null, headers, partition }) => {
    const texts = Object.fromEntries([...headers].map((header) => header.map(String)))
    if (String(key) === endKey) ends++
    else records.push({ key, value, headers: texts, partition, seenAt: performance.now() })
  })
  const values = (): V[] => records.map(({ value }) => JSON.parse(String(value)))
  return {
    records,
    values,
    async first(count) {
      await expect.poll(() => records.length, { interval: 20 }).toBeGreaterThanOrEqual(count)
      return values()
    },
    async all() {
      const { partitionsCount } = (await consumer.metadata({ topics: [topic] })).topics.get(topic)!
      const expected = ends + partitionsCount
      await sender()(
        topic,
        Array.from({ length: partitionsCount }, (_, partition) => ({ key: endKey, value: {}, partition })),
      )
      await expect.poll(() => ends, { interval: 20 }).toBe(expected)
      return values()
    },
  }
}

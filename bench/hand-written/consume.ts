import { Consumer, type Message, Producer } from '@platformatic/kafka'
import type { z } from 'zod'
import { settingsFrom } from '../../examples/warehouse/settings.ts'
import { topicsFor } from '../../examples/warehouse/topics.ts'

const EVENTS_PER_OFFSET_COMMIT = 100

const { KAFKA_BROKERS = '', BENCH_GROUP = '' } = process.env
const client = { clientId: 'hand-written', bootstrapBrokers: KAFKA_BROKERS.split(',') }

export const { MYSQL_URL = '' } = process.env
export const settings = settingsFrom(process.env)
export const topics = topicsFor(settings)
export const producer = new Producer({ ...client, compression: 'lz4', acks: -1 })

/** Hands `save` up to `most` valid events at a time, for ever. Invalid ones, and those it returns, are dead-lettered. */
export async function consume<T>(
  schema: z.ZodType<T>,
  save: (events: T[]) => Promise<T[]>,
  most = EVENTS_PER_OFFSET_COMMIT,
): Promise<void> {
  function parse(value: Buffer): T | undefined {
    try {
      return schema.safeParse(JSON.parse(String(value))).data
    } catch {
      return undefined
    }
  }

  async function handle(messages: readonly Message[]): Promise<void> {
    const events = messages.map(({ value }) => parse(value))
    const refused = await save(events.filter((event) => event !== undefined))
    const dead = messages
      .filter((_, at) => !events[at] || refused.includes(events[at]))
      .map(({ key, value }) => ({ topic: topics.deadLetters, key, value }))
    if (dead.length > 0) await producer.send({ messages: dead })
  }

  const stream = await new Consumer({ ...client, groupId: BENCH_GROUP }).consume({
    topics: [settings.inputTopic],
    mode: 'committed',
    fallbackMode: 'earliest',
    autocommit: false,
  })
  let taken: Message[] = []
  let committing: Promise<unknown> = Promise.resolve()
  for await (const message of stream) {
    taken.push(message)
    if (taken.length < most && stream.readableLength > 0) continue
    await handle(taken)
    const lastOfEach = new Map(taken.map((each) => [each.partition, each]))
    taken = []
    // The offset commit overlaps the next events.
    await committing
    committing = Promise.all(Array.from(lastOfEach.values(), (last) => last.commit()))
  }
}

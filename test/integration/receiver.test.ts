import { Producer, stringSerializers } from '@platformatic/kafka'
import { createConnection, type RowDataPacket } from 'mysql2/promise'
import { describe, expect, onTestFinished, test } from 'vitest'
import { receive, type Slip } from '../../examples/warehouse/receiver.ts'
import type { TransferAmendment, TransferBatch } from '../../examples/warehouse/topics.ts'
import { runSql } from '../../scripts/services/mysql.ts'
import { createTopics } from '../../scripts/services/topics.ts'
import { order } from '../support/deployment.ts'
import { sender } from '../support/kafka-client.ts'
import { freshDatabase, kafkaBrokers, mysqlUrl, uniqueName } from '../support/services.ts'

function batch(batch_id: string, quantity: number): TransferBatch {
  const items = [{ sku: 'S1', quantity }]
  return { batch_id, location_id: 'WH-1', order_ids: ['A1'], items, flushed_at: '2027-01-02T10:00:00Z', reason: 'idle' }
}

function amendment(amendment_id: string, from: number, to: number | 'cancelled'): TransferAmendment {
  const previous = order('A1', 'WH-1', from).value
  const request = to === 'cancelled' ? { ...previous, cancelled: true } : order('A1', 'WH-1', to).value
  return { amendment_id, batch_id: 'b1', location_id: 'WH-1', order_id: 'A1', previous, request }
}

async function warehouseSystem() {
  const topic = uniqueName('slips')
  await createTopics(kafkaBrokers!, { [topic]: 1 })
  const url = await freshDatabase()
  const database = await createConnection(url)
  onTestFinished(() => database.end())
  const send = sender()
  return {
    topic,
    url,
    send: (...slips: Slip[]) =>
      send(
        topic,
        slips.map((value) => ({ value })),
      ),
    /** Runs a receiver for this many slips, and returns whether it applied each. */
    async take(count: number, group = topic): Promise<boolean[]> {
      const done = new AbortController()
      const receipts = receive({ brokers: kafkaBrokers!, mysqlUrl: url, group, topics: [topic], signal: done.signal })
      const outcomes: boolean[] = []
      for await (const { applied } of receipts) if (outcomes.push(applied) === count) done.abort()
      return outcomes
    },
    async total(): Promise<number> {
      const [[{ total }]] = await database.query<RowDataPacket[]>('SELECT SUM(quantity) AS total FROM transfer_lines')
      return Number(total)
    },
  }
}

describe.skipIf(!kafkaBrokers || !mysqlUrl)('the receiver', () => {
  test('applies each batch and amendment once, in any order, even if it reads the topic again', async () => {
    const system = await warehouseSystem()
    const slips = [amendment('m1', 5, 2), batch('b1', 5), batch('b2', 10), amendment('m2', 2, 'cancelled')]
    await system.send(...slips, ...slips)

    expect(await system.take(8)).toEqual([true, true, true, true, false, false, false, false])
    expect(await system.take(8, uniqueName('reset'))).toEqual(Array(8).fill(false))
    expect(await system.total()).toBe(10)
  })

  test('does not see an aborted publish', async () => {
    const system = await warehouseSystem()
    const producer = new Producer({
      clientId: 'millrace-tests',
      bootstrapBrokers: kafkaBrokers!,
      serializers: stringSerializers,
      idempotent: true,
    })
    onTestFinished(() => producer.close())
    const transaction = await producer.beginTransaction()
    await transaction.send({ messages: [{ topic: system.topic, value: JSON.stringify(batch('b1', 100)) }] })
    await transaction.abort()
    await system.send(batch('b2', 1))

    expect(await system.take(1)).toEqual([true])
    expect(await system.total()).toBe(1)
  })

  test('keeps no mark of a slip whose lines failed, and applies it after a restart', async () => {
    const system = await warehouseSystem()
    await system.send(batch('b1', 1))
    await system.take(1)
    await runSql(system.url, 'ALTER TABLE transfer_lines ADD CONSTRAINT small CHECK (quantity < 10)')
    await system.send(batch('b2', 10))
    await expect(system.take(1)).rejects.toThrow('small')
    await runSql(system.url, 'ALTER TABLE transfer_lines DROP CONSTRAINT small')

    expect(await system.take(1)).toEqual([true])
    expect(await system.total()).toBe(11)
  })
})

import { expect, test } from 'vitest'
import { NO_HEADERS } from '../../core/headers.ts'
import { VirtualClock } from '../../core/virtual-clock.ts'
import { string, topic, topology } from '../../index.ts'
import { MemoryApp } from '../../runtime/driver/memory-app.ts'
import { MemoryCluster } from '../../runtime/memory/memory-cluster.ts'
import { BatchWriter } from '../../runtime/record-batch.ts'
import { FetchBudget } from '../../runtime/task/fetch-budget.ts'
import { InputFeed } from '../../runtime/task/input-feed.ts'

const record = { key: null, value: 'x'.repeat(100_000), timestamp: 0, headers: NO_HEADERS }

test('a feed that was full reads on after a rebalance has enlarged its share of memory', async () => {
  const clock = new VirtualClock(0)
  const cluster = new MemoryCluster(clock)
  cluster.createTopic('in', 2)
  for (let sent = 0; sent < 100; sent++) {
    const writer = new BatchWriter()
    writer.append(record)
    cluster.append('in', sent % 2, writer.finish())
  }
  const transport = cluster.connect()
  const info = (await transport.describeTopics(['in'])).get('in')
  const host = { transport, fetched: new FetchBudget(transport.reader, 1_500_000, Infinity), wake() {} }
  const [kept, lost] = [0, 1].map(
    (partition) => new InputFeed(host, { topic: { name: 'in' } }, partition, { topicId: info.id, offset: 0 }),
  )
  for (const feed of [kept, lost]) transport.reader.add(feed)
  await clock.settle()
  expect(kept.behind).toBe(true)

  lost.close()
  let read = 0
  for (let next = kept.peek(); next; next = kept.peek(), read++) {
    kept.take(next)
    await clock.settle()
  }
  expect(read).toBe(50)
})

test('under a backlog, partitions of one instance advance together', async () => {
  const finished = [0, 0, 0]
  let lead = 0
  let busyMs = 0
  const job = topology('job', (builder) =>
    builder.stream(topic('in', { value: string() })).peek((partition) => {
      busyMs += 1 / 64
      finished[Number(partition)]++
      lead = Math.max(lead, Math.max(...finished) - Math.min(...finished))
    }),
  )
  const app = new MemoryApp(job, { now: 0, seed: 'job', partitions: () => 3, onRecord() {} })
  const now = app.clock.now.bind(app.clock)
  app.clock.now = () => now() + busyMs
  for (let sent = 0; sent < 30_000; sent++) app.append('in', sent % 3, { ...record, value: String(sent % 3) })
  await app.start()
  await app.advanceTo(0)
  expect(finished).toEqual([10_000, 10_000, 10_000])
  expect(lead).toBeLessThanOrEqual(1024)
})

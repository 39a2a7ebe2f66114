import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import { VirtualClock } from '../../core/virtual-clock.ts'
import { Journal } from '../../state/journal.ts'
import { MemoryBackend } from '../../state/memory/memory-backend.ts'
import { QueueCache } from '../../state/queue/queue-cache.ts'
import { queueStore, recordsName } from '../../state/stores.ts'

const TASK = { stage: 's', partition: 0 }

async function rig(inOrder) {
  const backend = new MemoryBackend(new VirtualClock(0))
  await backend.register({
    rows: ['q', recordsName('q')],
    expiring: [],
    deadlines: [],
    ledgers: [],
    tables: [],
    resolvedMs: 1,
  })
  await backend.claim([TASK], { token: 't', transactionalId: 't' })
  const shard = { name: 'q', partition: 0 }
  let checkpoint = 0
  return {
    backend,
    open: () => QueueCache.open({ reader: backend, shard, journal: new Journal() }, queueStore('q', inOrder)),
    /** Returns what commits the cut. */
    cut(queue) {
      const state = { rows: new Map(), deadlines: new Map(), ledgers: new Map() }
      queue.cut(state)
      return async () => {
        const claim = { ...TASK, token: 't', checkpoint: checkpoint++ }
        await backend.commit([
          { claim, progress: '{}', state, outbox: [], deadLetters: [], resolutions: [], commands: [] },
        ])
        queue.acknowledge()
      }
    },
  }
}

function add(queue, n) {
  const ticket = { lane: null, records: n, time: 0, untilRecords: 0, untilTime: 0, attempts: 0, dueAt: 0 }
  return queue.add(ticket, { id: '', key: null, timestamp: 0, headers: [], redrives: 0, text: String(n) })
}

const action = fc.tuple(
  fc.constantFrom('add', 'add', 'finish', 'finish', 'cut', 'commit', 'shrink', 'crash'),
  fc.nat(150),
)

test.each([true, false])('with inOrder %s, it agrees with a list through cuts, evictions and crashes', (inOrder) =>
  fc.assert(
    fc.asyncProperty(fc.array(action, { maxLength: 50, size: 'max' }), async (actions) => {
      const { open, cut, backend } = await rig(inOrder)
      let queue = await open()
      let [waiting, durable, made, inFlight] = [[], [], 0, undefined]
      for (const [kind, count] of [...actions, ['finish', Infinity], ['commit'], ['cut'], ['commit']]) {
        for (let left = count; kind === 'add' && left > 0; left--) waiting.push(add(queue, ++made).records)
        for (let left = count; kind === 'finish' && left > 0 && waiting.length > 0; left--) {
          const [n] = waiting.splice(inOrder ? 0 : (7 * made + waiting.length ** 2) % waiting.length, 1)
          const entry = queue.entries().find(({ records }) => records === n)
          queue.want(entry)
          await queue.load()
          expect(entry.record.text).toBe(String(n))
          queue.finish(entry)
          await queue.load()
        }
        if (kind === 'cut') inFlight ??= { commit: cut(queue), waiting: [...waiting] }
        if (kind === 'commit' && inFlight) {
          await inFlight.commit()
          ;[durable, inFlight] = [inFlight.waiting, undefined]
        }
        if (kind === 'shrink') queue.shrink(count * 1000)
        if (kind === 'crash') [queue, waiting, inFlight] = [await open(), [...durable], undefined]
        expect(queue.first?.records).toBe(waiting[0])
      }
      expect(queue.bytes).toBe(0)
      const { measured } = await backend.readBooks([{ store: 'q', field: 'count' }, { store: recordsName('q') }])
      expect(measured).toEqual([0, 0])
    }),
    { numRuns: 100 },
  ),
)

test('a long queue that leaves in order is neither held nor opened whole', async () => {
  const { open, cut } = await rig(true)
  const queue = await open()
  for (let n = 0; n < 50_000; n++) add(queue, n)
  const whole = queue.bytes
  await cut(queue)()
  queue.shrink(Infinity)
  expect(queue.bytes).toBeLessThan(whole / 500)
  expect((await open()).bytes).toBeLessThan(whole / 10)
})

test('a record that stays does not keep its finished neighbours stored', async () => {
  const { open, cut, backend } = await rig(false)
  const queue = await open()
  const [, ...others] = Array.from({ length: 64 }, (_, n) => add(queue, n))
  await cut(queue)()
  for (const entry of others) queue.finish(entry)
  await cut(queue)()
  const [[{ value }]] = await backend.readRanges({ name: recordsName('q'), partition: 0 }, [{ key: '', limit: 9 }])
  expect(value.trim().split('\n')).toHaveLength(1)
})

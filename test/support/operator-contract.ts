import { describe, expect, test } from 'vitest'
import { DAY_MS } from '../../core/units.ts'
import type { Backend } from '../../state/backend.ts'
import { blockAt, CATALOG, COUNTS, deadLetter, ORDERS, own, row } from './checkpoints.ts'

const TASK = { stage: 'main', partition: 0 }

/** The part of the backend contract about what operators do: redrives, the books, and clearing. */
export function operatorContract(backendOf: () => Backend): void {
  async function setUp(...letters) {
    const backend = backendOf()
    const task = await own(backend)
    await task.commit({
      deadLetters: letters.map((each, at) => deadLetter({ code: `${at}`, value: Buffer.from('v'), ...each })),
    })
    const { deadLetters: store } = backend
    const states = async () => (await store.read({}, 0, 99)).map(({ state }) => state)
    return { backend, task, store, states, ids: await store.readIds({}, 0, 99) }
  }

  describe('redrives', () => {
    test('parked letters are due once no open one holds them, the furthest on first', async () => {
      const parked = (hold, turn) => ({ state: 'parked', hold, turn })
      const { store, ids } = await setUp(
        { hold: 'a' },
        parked('a', 0),
        { hold: 'b' },
        parked('b', 0),
        parked('a', -3),
        {},
      )
      const due = async (limit) => (await store.readDue(TASK, limit, 1e6)).letters.map(({ code }) => code).join('')
      expect([await due(9), await store.readAsked()]).toEqual(['', []])
      await store.askRedrive([ids[0], ids[3]])
      expect([await due(9), await due(2), await store.readAsked()]).toEqual(['401', '40', [TASK]])
      expect(await store.readHolds(TASK, ['open'])).toEqual(['b'])
    })

    test('a discard is left to the task only where records wait for it', async () => {
      const { store, ids, states } = await setUp({}, { hold: 'a' }, { hold: 'a', state: 'parked' })
      await store.askDiscard(ids)
      await store.askRedrive(ids)
      expect(await states()).toEqual(['discarded', 'discard', 'parked'])
      expect(await store.count({ ids: ids.slice(1) })).toEqual({ discard: 1, parked: 1 })
    })

    test('a letter that fails again keeps its id, its record and its patch', async () => {
      const {
        task,
        store,
        ids: [id],
      } = await setUp({})
      await store.askRedrive([id], Buffer.from('patched'))
      await task.commit({
        resolutions: [{ id, state: 'redriven' }],
        deadLetters: [deadLetter({ id, code: 'AGAIN', attempts: 1 })],
      })
      expect(await store.read({}, 0, 9)).toMatchObject([
        {
          id,
          state: 'open',
          code: 'AGAIN',
          value: Buffer.from('v'),
          patch: Buffer.from('patched'),
          resolvedAt: undefined,
        },
      ])
      expect(await store.readIds({ attemptsBelow: 1 }, 0, 9)).toEqual([])
    })

    test('only resolved letters expire, and the books still count them', async () => {
      const { backend, store, ids, states } = await setUp({}, {}, {})
      for (const [at, id] of ids.slice(1).entries()) {
        await store.askDiscard([id])
        await backend.prune((await backend.now()) + DAY_MS - 60_000)
        expect(await states()).toHaveLength(3 - at)
        await backend.prune((await backend.now()) + DAY_MS)
      }
      expect([await states(), (await backend.readBooks([])).deadLetters]).toEqual([['open'], 3])
    })
  })

  test('the books count rows, or sum a field', async () => {
    const { backend, task } = await setUp()
    await task.commit({ rows: { put: [row('a', '{"n":2}'), row('b', '{"n":40}'), row('c', '{}')] } })
    expect((await backend.readBooks([{ store: 'counts' }, { store: 'counts', field: 'n' }])).measured).toEqual([3, 42])
  })

  test('history gives the first progress at or after a time, until it expires', async () => {
    const { backend, task } = await setUp()
    for (const time of [10, 20]) await task.commit({ history: { time, progress: `at ${time}`, expiresAt: 100 + time } })
    const read = async () => (await Promise.all([10, 11, 21].map((time) => backend.readHistory([TASK], time)))).flat()
    expect(await read()).toEqual(['at 10', 'at 20', undefined])
    await backend.prune(110)
    expect(await read()).toEqual(['at 20', 'at 20', undefined])
  })

  test('a row from before a store had a retention is kept for that long from the next pruning', async () => {
    const { backend, task } = await setUp()
    await task.commit({ rows: { put: [row('old')] } })
    await backend.register({ ...CATALOG, expiring: [{ name: 'counts', retentionMs: 500 }] })
    const left = []
    for (const now of [1000, 1499, 1500]) {
      await backend.prune(now)
      left.push((await backend.readRows(COUNTS, [row('old')])).length)
    }
    expect(left).toEqual([1, 1, 0])
  })

  test('clearing removes state and discards letters', async () => {
    const { backend, task, states } = await setUp({}, { state: 'parked', hold: 'a' })
    await task.commit({ rows: { put: [row('a')] }, blocks: [blockAt(await backend.now())] })
    await backend.clearState()
    expect([await backend.readRows(COUNTS, [row('a')]), await backend.readBlocksAfter(ORDERS, 0, 9)]).toEqual([[], []])
    expect(await states()).toEqual(['discarded', 'discarded'])
  })
}

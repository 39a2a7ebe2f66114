import { randomBytes } from 'node:crypto'
import { isDeepStrictEqual } from 'node:util'
import { beforeEach, describe, expect, test } from 'vitest'
import { compareUtf8 } from '../../core/bytes.ts'
import { MAX_KEY_BYTES, MAX_VALUE_BYTES } from '../../core/limits.ts'
import { DAY_MS } from '../../core/units.ts'
import type { Backend, Deadline, Row } from '../../state/backend.ts'
import {
  blockAt,
  CATALOG,
  COUNTS,
  FLUSH,
  ORDERS,
  type OwnedTask,
  own,
  RETENTION_MS,
  row,
  startOfToday,
} from './checkpoints.ts'

/** A collation would fold some of these, and an escaper trip on others. In byte order. */
const KEYS = [
  ...['', ' ', 'Hà', 'Ha\u0300', 'ha', 'HA', 'ha ', 'ha\0', '\0', "'", '"', '\\', "\\'); --", '?', '%', '1', '01'],
  ...['\uFFFD', '😀', 'é'.repeat(MAX_KEY_BYTES / 2)],
].sort(compareUtf8)

function sorted<T extends { key: string }>(items: readonly T[]): T[] {
  return items.toSorted((a, b) => compareUtf8(a.key, b.key))
}

/** The part of the backend contract about stores, deadlines, ledgers and pruning. */
export function stateContract(current: () => Backend): void {
  let backend: Backend
  let task: OwnedTask
  let today: number

  function describeWithTask(name: string, tests: () => void): void {
    describe(name, () => {
      beforeEach(async () => {
        backend = current()
        task = await own(backend)
        today = await startOfToday(backend)
      })
      tests()
    })
  }

  describeWithTask('rows', () => {
    test('are put, replaced and removed', async () => {
      await task.commit({ rows: { put: [row('a', '1', '', 5), row('b'), row('b', '2', 'x'), row('b', '3', 'y')] } })
      await task.commit({ rows: { put: [row('a', '')], remove: [row('b'), row('b', '', 'x'), row('absent')] } })
      const keys = [row('a'), row('a'), row('b'), row('b', '', 'x'), row('b', '', 'y')]
      expect(sorted(await backend.readRows(COUNTS, keys))).toEqual([row('a', ''), row('b', '3', 'y')])
      expect(await backend.readRows(COUNTS, [])).toEqual([])
    })

    test('belong to one name and partition', async () => {
      await backend.register({ ...CATALOG, rows: ['Counts'] })
      await task.commit({ rows: { put: [row('a')] } })
      await (await own(backend, 1)).commit({ rows: { remove: [row('a')] } })
      expect(await backend.readRows(COUNTS, [row('a')])).toEqual([row('a')])
      expect(await backend.readRows({ name: 'counts', partition: 1 }, [row('a')])).toEqual([])
      expect(await backend.readRows({ name: 'Counts', partition: 0 }, [row('a')])).toEqual([])
    })

    test('have keys that compare byte for byte', async () => {
      const rows = KEYS.flatMap((key) => [row(key, key), row(key, key, `${[...key].slice(1).join('')}!`)])
      await task.commit({ rows: { put: rows } })
      for (const each of rows) expect(await backend.readRows(COUNTS, [each])).toEqual([each])
      await task.commit({ rows: { remove: [row('ha'), row('ha', '', 'a!')] } })
      expect(new Set(await backend.readRows(COUNTS, rows))).toEqual(new Set(rows.filter(({ key }) => key !== 'ha')))
    })

    test('are read in ranges, in the byte order of sub-keys', async () => {
      const rows = KEYS.map((subKey) => row('k', '1', subKey))
      await task.commit({ rows: { put: [...rows.toReversed(), row('j'), row('k ')] } })
      const ranges = await backend.readRanges(COUNTS, [
        { key: 'k', after: undefined, limit: 100 },
        { key: 'absent', after: undefined, limit: 1 },
        { key: 'k', after: '', limit: 2 },
        { key: 'k', after: '\uFFFD', limit: 2 },
      ])
      expect(ranges).toEqual([rows, [], rows.slice(1, 3), [row('k', '1', '😀')]])
      expect(await backend.readRanges(COUNTS, [{ key: 'j', after: undefined, limit: 1 }])).toEqual([[row('j')]])
    })

    test('are read from a sub-key on, and for many keys at once, small or not', async () => {
      const [few, many] = [[row('few', '1', 'a')], Array.from({ length: 9 }, (_, at) => row('many', '1', `${at}`))]
      await task.commit({ rows: { put: [...few, ...many] } })
      expect(await backend.readRanges(COUNTS, [{ key: 'many', from: '7', limit: 5 }])).toEqual([many.slice(7)])
      for (const limit of [2, 4, 20]) {
        const ranges = ['many', 'none', 'few'].map((key) => ({ key, from: '', limit }))
        expect(await backend.readRanges(COUNTS, ranges)).toEqual([many.slice(0, limit), [], few])
      }
    })

    test('keep a version and a timestamp, until they are written without', async () => {
      for (const each of [{ ...row('k'), version: 2, timestamp: 1_799_000_000_000 }, row('k')]) {
        await task.commit({ rows: { put: [each] } })
        expect(await backend.readRows(COUNTS, [each])).toEqual([each])
      }
    })

    test('hold values of the largest size', async () => {
      const rows = ["'", '\\', '😀'].map((text) => row(text, text.repeat(MAX_VALUE_BYTES / Buffer.byteLength(text))))
      await task.commit({ rows: { put: rows } })
      const stored = sorted(await backend.readRows(COUNTS, rows))
      expect(stored.map(({ value }, at) => value === rows[at].value)).toEqual([true, true, true])
    })

    test('are written, read and removed by the thousand', async () => {
      const rows = sorted(Array.from({ length: 5000 }, (_, at): Row => row(`k${at}`, `${at}`, at % 2 ? '' : 'sub')))
      await task.commit({ rows: { put: rows } })
      await task.commit({ rows: { remove: rows.slice(2500) } })
      expect(sorted(await backend.readRows(COUNTS, [...rows, ...rows]))).toEqual(rows.slice(0, 2500))
    })
  })

  describeWithTask('deadlines', () => {
    test('are paged by due time, then key, with fractions kept exactly', async () => {
      const times = [-1, 0.1, 1_799_000_000_000.123, 1_799_000_000_000.1233, Number.MAX_SAFE_INTEGER]
      const put = KEYS.map((key, at) => ({ key, dueAt: times[at % times.length] }))
      await task.commit({ deadlines: { put } })
      const read: Deadline[] = []
      for (let page = 0; page < KEYS.length; page++) read.push(...(await backend.readDeadlines(FLUSH, read.at(-1), 3)))
      expect(read).toEqual(put.toSorted((a, b) => a.dueAt - b.dueAt))
    })

    test('are moved and cancelled', async () => {
      await task.commit({ deadlines: { put: ['a', 'b', 'c'].map((key) => ({ key, dueAt: 1 })) } })
      await task.commit({ deadlines: { put: [{ key: 'a', dueAt: 2 }], remove: ['b', 'C'] } })
      expect(await backend.readDeadlines(FLUSH, undefined, 9)).toEqual([
        { key: 'c', dueAt: 1 },
        { key: 'a', dueAt: 2 },
      ])
    })
  })

  describeWithTask('ledgers', () => {
    test('return blocks of any size and age in order of id', async () => {
      const bytes = [Buffer.alloc(0), randomBytes(1023), randomBytes(1024), Buffer.alloc(70_000, 'order')]
      const blocks = [-400, 0, 1, 400].map((day, at) => blockAt(today + day * DAY_MS + 1, bytes[at]))
      await task.commit({ blocks })
      const ids = blocks.map(({ id }) => id)
      expect(await backend.readBlocks(ORDERS, [...ids.toReversed(), ids[0], 7])).toEqual(blocks)
      expect(await backend.readBlocksAfter(ORDERS, ids[0], 2)).toEqual(blocks.slice(1, 3))
      expect(await backend.readBlocksAfter({ ...ORDERS, partition: 1 }, 0, 9)).toEqual([])
    })

    test('list runs by their newest block, and remove a run with its pages', async () => {
      const runs = [3, 1, 2].map((id, at) => ({ id, count: 5, oldest: at, newest: blockAt(today).id + at }))
      const pages = runs.flatMap(({ id }) => [0, 1].map((page) => ({ run: id, page, bytes: randomBytes(3000) })))
      await task.commit({ runs: { put: runs }, pages })
      expect(await backend.readRuns(ORDERS)).toEqual(runs)
      await task.commit({ runs: { remove: [1, 99] } })
      expect(await backend.readRuns(ORDERS)).toEqual([runs[0], runs[2]])
      const read = await backend.readPages(ORDERS, [pages[0], ...pages.slice(0, 5), { run: 3, page: 2 }])
      expect(new Set(read)).toEqual(new Set([pages[0], pages[1], pages[4]]))
    })

    test('take megabytes of blocks and pages in one checkpoint', async () => {
      const blocks = Array.from({ length: 150 }, (_, at) => blockAt(today + at, randomBytes(at % 3 ? 64_000 : 9)))
      const pages = Array.from({ length: 2500 }, (_, page) => ({ run: 1, page, bytes: randomBytes(3000) }))
      await task.commit({ blocks, pages })
      const readPages = (await backend.readPages(ORDERS, pages)).sort((a, b) => a.page - b.page)
      expect(isDeepStrictEqual(readPages, pages)).toBe(true)
      expect(isDeepStrictEqual(await backend.readBlocksAfter(ORDERS, 0, 999), blocks)).toBe(true)
    })

    test('keep a pending row for each key', async () => {
      const put = KEYS.map((key, at) => ({ key, blocks: [at, Number.MAX_SAFE_INTEGER] }))
      await task.commit({ pending: { put } })
      await task.commit({ pending: { put: [{ key: '', blocks: [9] }], remove: [KEYS[1], 'absent'] } })
      const read = await backend.readPending(ORDERS, [...KEYS, ...KEYS])
      expect(sorted(read)).toEqual([{ key: '', blocks: [9] }, ...put.slice(2)])
    })
  })

  describeWithTask('pruning', () => {
    const daily = () => [0, 1, 2].map((day) => blockAt(today + day * DAY_MS))
    const stored = () => backend.readBlocksAfter(ORDERS, 0, 9)

    test('removes expired rows, which are read until then', async () => {
      const expired = Array.from({ length: 2500 }, (_, at) => row(`k${at}`, '1', `${at % 2 || ''}`, today - at))
      const kept = [row('forever'), row('later', '1', '', today + 0.5)]
      await task.commit({ rows: { put: [...expired, ...kept] } })
      expect(await backend.readRows(COUNTS, [expired[1]])).toEqual([expired[1]])
      await backend.prune(today)
      expect(sorted(await backend.readRows(COUNTS, [...expired, ...kept]))).toEqual(kept)
    })

    test('still removes expired rows once their store is kept forever', async () => {
      await task.commit({ rows: { put: [row('old', '1', '', today)] } })
      await backend.register({ ...CATALOG, expiring: [] })
      await backend.prune(today)
      expect(await backend.readRows(COUNTS, [row('old')])).toEqual([])
    })

    test('removes a day of blocks once all of it is past retention', async () => {
      await task.commit({ blocks: daily() })
      await backend.prune(today + DAY_MS + RETENTION_MS - 1)
      expect(await stored()).toEqual(daily())
      await backend.prune(today + DAY_MS + RETENTION_MS)
      expect(await stored()).toEqual(daily().slice(1))
    })

    test('spares pending blocks through a stop far longer than retention, until they settle', async () => {
      const blocks = daily()
      const resumedAt = today + 400 * DAY_MS
      await task.commit({ blocks, pending: { put: [{ key: 'a', blocks: [blocks[1].id, blocks[2].id] }] } })
      await backend.prune(resumedAt)
      await task.commit({ blocks: [blockAt(resumedAt)] })
      expect(await stored()).toEqual([...blocks.slice(1), blockAt(resumedAt)])
      await task.commit({ pending: { remove: ['a'] } })
      await backend.prune(resumedAt)
      expect(await stored()).toEqual([blockAt(resumedAt)])
    })

    test('spares a pending block that is committed after its day was removed', async () => {
      const late = blockAt(today)
      await backend.prune(today + 10 * DAY_MS)
      await task.commit({ blocks: [late], pending: { put: [{ key: 'a', blocks: [late.id] }] } })
      await backend.prune(today + 20 * DAY_MS)
      expect(await stored()).toEqual([late])
    })

    test.each([Number.POSITIVE_INFINITY, 36_500 * DAY_MS])('keeps blocks for %d ms', async (retentionMs) => {
      await backend.register({ ...CATALOG, ledgers: [{ name: 'orders', retentionMs }] })
      await task.commit({ blocks: daily() })
      await backend.prune(today + 30_000 * DAY_MS)
      expect(await stored()).toEqual(daily())
    })
  })
}

import { expect, test } from 'vitest'
import { IndexTable } from '../../state/ledger/index-table.ts'
import { RunList } from '../../state/ledger/run-list.ts'

const FULL_TAIL = 200_000
const mix = (id, by) => Math.imul(Math.imul(id + 1, by) ^ (id >>> 7), 0x9e3779b1)
const hashOf = (id) => ({
  h0: mix(id, 0x85ebca6b),
  h1: mix(id, 0xc2b2ae35),
  h2: mix(id, 0x27d4eb2f),
  h3: mix(id, 0x165667b1),
})

test('runs too large to merge by eight are merged by three, and the newest entry of an id still wins', async () => {
  const stored = new Map()
  const reader = { readPages: async (_, ids) => ids.map(({ run, page }) => stored.get(`${run} ${page}`)) }
  const list = new RunList({ reader }, Infinity, [])
  const counts = new Map()
  const checkpoint = () => {
    const { runs, pages } = list.cut(0)
    for (const page of pages) stored.set(`${page.run} ${page.page}`, page)
    for (const { id, count } of runs.put) counts.set(id, count)
    for (const id of runs.remove) counts.delete(id)
    list.acknowledge()
  }
  for (let run = 0; run < 8; run++) {
    const table = new IndexTable()
    for (let id = 0; id < FULL_TAIL; id++) table.set(hashOf((run * FULL_TAIL) / 2 + id), run, run)
    list.add(table, run, run)
    checkpoint()
    await list.merge()
    checkpoint()
  }
  expect([...counts.values()].map((count) => count / FULL_TAIL)).toEqual([1, 1, 1, 1, 1, 3])
  const hashes = [0, 1, 2, 3].map((run) => hashOf((run * FULL_TAIL) / 2 + 5))
  for (const hash of hashes) list.find(hash)
  await list.load()
  expect(hashes.map((hash) => list.find(hash).version)).toEqual([0, 1, 2, 3])
})

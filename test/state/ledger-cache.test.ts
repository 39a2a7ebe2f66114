import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import { DAY_MS } from '../../core/units.ts'
import { type LedgerCache, type TailLimits, wantsValue } from '../../state/ledger/ledger-cache.ts'
import { COMPACT_AT } from '../../state/ledger/pending-lists.ts'
import { UNKNOWN } from '../../state/ledger/run-list.ts'
import { ledgerStore } from '../../state/stores.ts'
import { CacheModel, events } from './cache-model.ts'
import { CacheRig, runs } from './cache-rig.ts'

const RETENTION_MS = 8 * DAY_MS
const SHARD = { name: 'orders', partition: 0 }
const KEYS = ['', 'a', 'Hà\n"']
const IDS = ['', '1', '2', '3', '"\n', '😀']
const NONE = Number.NaN

interface Stored {
  readonly id: string
  readonly version: number
  readonly text: string | undefined
}

function open(tailLimits?: TailLimits): Promise<CacheRig> {
  return CacheRig.open({ stores: [ledgerStore('orders', { retention: '8d' })], tailLimits })
}

const ledgerOf = (rig: CacheRig) => rig.state.ledgers.get('orders') as LedgerCache

async function find(rig: CacheRig, key: string, ids: string[], version = NONE): Promise<(Stored | undefined)[]> {
  const ledger = ledgerOf(rig)
  const probes = ids.map((id) => ledger.probe(key, id, version))
  await rig.until(() => probes.filter((probe) => !ledger.want(probe, rig.now)).length === 0)
  // An acknowledgement frees index pages, and must not take back an answer.
  if (rig.landAfterReads === 1) await rig.land()
  return probes.map((probe) => {
    const found = ledger.locate(probe, rig.now)
    if (found === UNKNOWN) throw new Error('A probe that was ready has no answer.')
    const text = found && wantsValue(probe, found) ? ledger.read(ledger.entryOf(probe, found)) : undefined
    return found && { id: probe.id, version: found.version, text }
  })
}

async function pendingOf(rig: CacheRig, key: string): Promise<Stored[]> {
  const { pending } = ledgerOf(rig)
  await rig.until(() => pending.wantEntries(key))
  return pending
    .entries(key)
    .map((entry) => ({ id: entry.id, version: entry.version, text: ledgerOf(rig).read(entry) }))
}

async function join(rig: CacheRig, key: string, id: string, version = 1): Promise<void> {
  await rig.until(() => ledgerOf(rig).pending.want(key))
  ledgerOf(rig).put(key, id, version, `${id} v${version}`, true)
  rig.state.journal.keep()
}

const key = fc.constantFrom(...KEYS)
const id = fc.constantFrom(...IDS)
const version = fc.constantFrom(NONE, 0, 1, 2)
const put = fc.record({
  type: fc.constant('put'),
  key,
  id,
  version,
  pending: fc.constantFrom(true, true, false),
  // A large value fills a block; many repeats bring on a compaction.
  shape: fc.oneof({ weight: 8, arbitrary: fc.constant('small') }, fc.constantFrom('large', 'repeated')),
})
const action = fc.oneof(
  { weight: 5, arbitrary: put },
  { weight: 3, arbitrary: fc.record({ type: fc.constant('find'), key, version }) },
  { weight: 2, arbitrary: fc.record({ type: fc.constant('withdraw'), key, id }) },
  { weight: 3, arbitrary: fc.record({ type: fc.constantFrom('list', 'list', 'settle'), key }) },
)
type Action = typeof action extends fc.Arbitrary<infer A> ? A : never
const unit = fc.record({
  type: fc.constant('unit'),
  keep: fc.constantFrom(true, true, true, false),
  actions: fc.array(action, { maxLength: 5 }),
})
const waits = [0.25, 1, 1000, 60_000, DAY_MS, RETENTION_MS - 1, RETENTION_MS]
const script = fc.array(fc.oneof(unit, events(waits), events([1])), { maxLength: 200, size: 'max' })
const limits = fc.record({ ids: fc.constantFrom(1, 3, 1000), blocks: fc.constantFrom(1, 4, 1000) })

interface KeyModel {
  /** `cutAt` is undefined until a checkpoint takes the entry, which is when its retention starts. */
  readonly newest: ReadonlyMap<string, Stored & { cutAt?: number }>
  readonly pending: ReadonlyMap<string, Stored>
}

test('a ledger behaves as a Map through rollbacks, merges, compactions, expiry and takeovers', async () => {
  const seen = { merges: 0, overdue: 0, expired: 0 }
  const property = fc.asyncProperty(limits, script, async (tailLimits, steps) => {
    const rig = await open(tailLimits)
    const model = new CacheModel<KeyModel>(rig)
    let serial = 0

    async function act(action: Action): Promise<void> {
      const { key } = action
      const ledger = ledgerOf(rig)
      const newest = new Map(model.map.get(key)?.newest)
      const pending = new Map(model.map.get(key)?.pending)
      model.map.set(key, { newest, pending })
      if (action.type === 'list') return expect(await pendingOf(rig, key)).toEqual([...pending.values()])
      if (action.type === 'find') {
        const expected = IDS.map((id) => {
          const entry = newest.get(id)
          const expired = entry?.cutAt !== undefined && entry.cutAt + RETENTION_MS <= rig.now
          if (expired) seen[pending.has(id) ? 'overdue' : 'expired']++
          const found = expired ? pending.get(id) : entry
          return found && { id, version: found.version, text: found.version >= action.version ? undefined : found.text }
        })
        return expect(await find(rig, key, IDS, action.version)).toEqual(expected)
      }
      if (action.type !== 'put' || action.pending) await rig.until(() => ledger.pending.want(key))
      if (action.type === 'put') {
        const { id, version, shape } = action
        const text = `é${serial++}`.padEnd(shape === 'large' ? 66_000 : 0)
        for (let left = shape === 'repeated' ? COMPACT_AT : 1; left > 0; left--) {
          ledger.put(key, id, version, text, action.pending)
        }
        newest.set(id, { id, version, text })
        if (action.pending) pending.set(id, { id, version, text })
      } else if (action.type === 'withdraw') {
        ledger.withdraw(key, action.id)
        pending.delete(action.id)
      } else {
        ledger.pending.settle(key)
        pending.clear()
      }
    }

    function startRetention(): void {
      const cutAt = Math.floor(rig.now)
      for (const [key, { newest, pending }] of model.map) {
        model.map.set(key, { newest: new Map([...newest].map(([id, entry]) => [id, { cutAt, ...entry }])), pending })
      }
    }

    async function checkAll(): Promise<void> {
      for (const key of KEYS) {
        await act({ type: 'find', key, version: NONE })
        await act({ type: 'list', key })
      }
    }

    for (const step of steps) {
      if (step.type === 'unit') {
        await model.unit(step.keep, async () => {
          for (const each of step.actions) await act(each)
        })
        continue
      }
      if (step.type === 'cut') startRetention()
      await model.apply(step)
    }
    await checkAll()
    startRetention()
    await model.drain()
    expect([ledgerOf(rig).pending.bytes, rig.state.dirtyBytes]).toEqual([0, 0])
    expect(rig.state.bytes).toBeLessThan(4096)
    const stored = await rig.backend.readRuns(SHARD)
    if (stored.some((run, at) => run.id > stored[at + 1]?.id)) seen.merges++
    await rig.reopen()
    await checkAll()
  })
  await fc.assert(property, runs(300))
  expect(Math.min(...Object.values(seen))).toBeGreaterThan(0)
})

const idsFrom = (from: number, count: number) => Array.from({ length: count }, (_, at) => `order-${from + at}`)

function remember(rig: CacheRig, ids: string[], version = 1): void {
  for (const id of ids) ledgerOf(rig).put('key', id, version, id, false)
  rig.state.journal.keep()
}

test('runs merge even when a checkpoint is always in flight, and keep the newest version of every id', async () => {
  const rig = await open({ ids: 500, blocks: 100 })
  for (let round = 0; round < 20; round++) {
    remember(rig, idsFrom(round * 500, 600), round)
    await rig.cut()
    await rig.state.tidy(Number.POSITIVE_INFINITY)
  }
  await rig.checkpoint()
  expect((await rig.backend.readRuns(SHARD)).length).toBeLessThan(8)
  await rig.reopen()
  const ids = idsFrom(0, 10_000)
  expect(await find(rig, 'key', ids)).toEqual(ids.map((id, at) => ({ id, version: Math.floor(at / 500), text: id })))
})

test('a rollback forgets ids that made the tail grow', async () => {
  const rig = await open()
  remember(rig, idsFrom(0, 50))
  for (const id of idsFrom(25, 500)) ledgerOf(rig).put('key', id, 2, 'undone', false)
  rig.state.journal.rollBack()
  const ids = idsFrom(0, 525)
  expect(await find(rig, 'key', ids)).toEqual(ids.map((id, at) => (at < 50 ? { id, version: 1, text: id } : undefined)))
})

test('with the filters in memory, hardly any new id needs a query', async () => {
  const rig = await open({ ids: 1, blocks: 1 })
  remember(rig, idsFrom(0, 10_000))
  await rig.checkpoint()
  const ledger = ledgerOf(rig)
  const unknown = idsFrom(10_000, 10_000).filter((id) => !ledger.want(ledger.probe('key', id, 1), rig.now))
  expect(unknown.length).toBeLessThan(30)
})

test('a large tail becomes a run when memory is short', async () => {
  const rig = await open()
  remember(rig, idsFrom(0, 10_000))
  await new CacheModel(rig).drain()
  expect(rig.state.bytes).toBeLessThan(4096)
  expect(await find(rig, 'key', ['order-7'])).toEqual([{ id: 'order-7', version: 1, text: 'order-7' }])
})

test('block ids are integers, though the clock has a fraction', async () => {
  const rig = await open()
  rig.now += 0.3
  remember(rig, ['A'])
  expect((await rig.checkpoint()).ledgers.get('orders')?.blocks[0].id).toBe(Math.floor(rig.now) * 1024)
})

test.each([
  ['the tail', undefined],
  ['a run', { ids: 1, blocks: 1 }],
])('a pending entry in %s outlives a stop longer than the retention, until it settles', async (_, tailLimits) => {
  const rig = await open(tailLimits)
  remember(rig, ['shipped'])
  await join(rig, 'key', 'waiting')
  await rig.checkpoint()
  rig.now += 3 * RETENTION_MS
  await rig.backend.prune(rig.now)
  await rig.reopen()
  await rig.checkpoint()
  expect(await rig.backend.readRuns(SHARD)).toEqual([])
  const waiting = { id: 'waiting', version: 1, text: 'waiting v1' }
  expect(await find(rig, 'key', ['shipped', 'waiting'])).toEqual([undefined, waiting])

  ledgerOf(rig).pending.settle('key')
  await rig.checkpoint()
  await rig.backend.prune(rig.now)
  expect(await find(rig, 'key', ['waiting'])).toEqual([undefined])
  expect(await rig.backend.readBlocksAfter(SHARD, 0, 1)).toEqual([])
})

test('a probe that is ready stays ready when its entry expires during the step', async () => {
  const rig = await open()
  await join(rig, 'key', 'A')
  await rig.checkpoint()
  await rig.reopen()
  const probe = ledgerOf(rig).probe('key', 'A', 1)
  await rig.until(() => ledgerOf(rig).want(probe, rig.now))
  expect(ledgerOf(rig).locate(probe, rig.now + RETENTION_MS)).toMatchObject({ version: 1 })
})

test('a new id costs no query while the ledger holds nothing past its retention', async () => {
  const rig = await open()
  remember(rig, ['A'])
  await rig.checkpoint()
  rig.reads = []
  await find(rig, 'key', ['B'])
  expect(rig.reads).toEqual([])

  await join(rig, 'key', 'B')
  await rig.checkpoint()
  await rig.reopen()
  rig.reads = []
  await find(rig, 'key', ['C'])
  await find(rig, 'key', ['D'])
  expect(rig.reads).toEqual([])
})

test('a long list that memory has no room for is packed, and comes back whole without a query', async () => {
  const rig = await open()
  const ids = idsFrom(0, 300)
  const { pending } = ledgerOf(rig)
  for (const at of [0, 100, 200]) {
    for (const id of ids.slice(at, at + 100)) await join(rig, 'key', id)
    if (at === 200) break
    await rig.checkpoint()
    const before = pending.bytes
    pending.shrink(1, false)
    expect(pending.bytes).toBeLessThan(before / 2)
  }
  await join(rig, 'key', ids[0], 2)
  rig.reads = []
  expect(pending.wantEntries('key')).toBe(true)
  expect(pending.entries('key').map((entry) => ledgerOf(rig).read(entry))).toEqual(
    ids.map((id, at) => `${id} v${at === 0 ? 2 : 1}`),
  )
  expect(rig.reads).toEqual([])
})

test.each([
  ['in memory', Number.POSITIVE_INFINITY, 50],
  ['evicted after every checkpoint', 0, 1],
])('a list that is edited without end stays bounded: %s', async (_, budget, editsPerCut) => {
  const rig = await open()
  await join(rig, 'key', 'edited')
  await join(rig, 'key', 'untouched')
  const edits = 4 * COMPACT_AT
  const most = { blocks: 0, bytes: 0 }
  for (let edit = 1; edit <= edits; edit++) {
    await join(rig, 'key', 'edited', edit)
    if (edit % editsPerCut > 0 && edit < edits) continue
    const changes = await rig.checkpoint()
    await rig.state.tidy(budget)
    most.blocks = Math.max(most.blocks, changes.ledgers.get('orders')?.pending.put[0].blocks.length ?? 0)
    most.bytes = Math.max(most.bytes, rig.state.bytes)
  }
  expect(most.blocks).toBeLessThan(COMPACT_AT / editsPerCut + 5)
  expect(most.bytes).toBeLessThan(COMPACT_AT * 250)

  await rig.checkpoint()
  rig.now += 2 * RETENTION_MS
  await rig.backend.prune(rig.now)
  await rig.reopen()
  const expected = [
    { id: 'edited', version: edits, text: `edited v${edits}` },
    { id: 'untouched', version: 1, text: 'untouched v1' },
  ]
  expect(await find(rig, 'key', ['edited', 'untouched'])).toEqual(expected)
  expect(await pendingOf(rig, 'key')).toEqual(expected)
})

test('an old pending entry is still found after a recent compaction', async () => {
  const rig = await open()
  await join(rig, 'key', 'old')
  await rig.checkpoint()
  rig.now += RETENTION_MS
  for (let edit = 0; edit < COMPACT_AT; edit++) await join(rig, 'key', 'edited')
  await new CacheModel(rig).drain()
  await rig.reopen()
  expect(await find(rig, 'key', ['old'])).toEqual([{ id: 'old', version: 1, text: 'old v1' }])
})

test('a long list without edits is not rewritten', async () => {
  const rig = await open()
  for (const id of idsFrom(0, 2 * COMPACT_AT)) await join(rig, 'key', id)
  await rig.checkpoint()
  await rig.state.tidy(Number.POSITIVE_INFINITY)
  expect(rig.state.dirtyBytes).toBe(0)
})

test('a missing index page calls for a takeover, and never reads as an absent id', async () => {
  const rig = await open({ ids: 1, blocks: 1 })
  remember(rig, ['A'])
  await rig.checkpoint()
  await rig.reopen()
  const deposed = ledgerOf(rig)
  const probe = deposed.probe('key', 'A', 1)
  expect(deposed.want(probe, rig.now)).toBe(false)
  await rig.reopen()
  rig.now += RETENTION_MS
  await rig.checkpoint()
  await expect(deposed.load()).rejects.toMatchObject({ name: 'FencedError', code: 'STATE_MOVED' })
})

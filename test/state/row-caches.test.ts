import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import { Snapshot } from '../../core/stored-value.ts'
import type { MapCache } from '../../state/map-cache.ts'
import type { RowCache, Slot } from '../../state/row-cache.ts'
import { mapStore, store } from '../../state/stores.ts'
import { CacheModel, events } from './cache-model.ts'
import { CacheRig, runs } from './cache-rig.ts'

const RETENTION_MS = 1000
const stores = [store('values', { retention: '1s' }), mapStore('maps', { retention: '1s' })]
const KEYS = ['', 'a', 'a1']
// UTF-16 and UTF-8 order the last two differently.
const SUB_KEYS = ['', '1', ...Array.from({ length: 80 }, (_, at) => `1${at}`), '\uffff', '😀']
const SORTED = SUB_KEYS.toSorted((a, b) => Buffer.compare(Buffer.from(a), Buffer.from(b)))

const key = fc.constantFrom(...KEYS)
const value = fc.option(fc.oneof(fc.string(), fc.bigInt(), fc.array(fc.nat())), { nil: undefined, freq: 3 })
const span = { key, from: fc.nat(SUB_KEYS.length - 1), count: fc.constantFrom(1, 2, 5, 50, 90) }
const action = fc.oneof(
  fc.record({ type: fc.constant('get'), key }),
  fc.record({ type: fc.constant('set'), key, value }),
  fc.record({ type: fc.constant('get-many'), ...span }),
  fc.record({ type: fc.constant('set-many'), ...span, value }),
  fc.record({ type: fc.constantFrom('first', 'shift'), key, count: fc.constantFrom(0, 1, 3, 40, 100) }),
)
type Action = typeof action extends fc.Arbitrary<infer A> ? A : never
const unit = fc.record({
  type: fc.constant('unit'),
  keep: fc.constantFrom(true, true, false),
  actions: fc.array(action, { maxLength: 4 }),
})
const script = fc.array(fc.oneof(unit, events([1, 500, 999, 1000])), { maxLength: 80, size: 'max' })

const valuesOf = (rig: CacheRig) => rig.state.rows.get('values') as RowCache
const mapsOf = (rig: CacheRig) => rig.state.maps.get('maps') as MapCache

async function slotsOf(rig: CacheRig, rows: RowCache, key: string, subKeys: string[]): Promise<Slot[]> {
  await rig.until(() => subKeys.filter((subKey) => !rows.want(key, subKey)).length === 0)
  return subKeys.map((subKey) => rows.slot(key, subKey) as Slot)
}

test('row and map caches behave as a Map through rollbacks, evictions, expiry and takeovers', async () => {
  const property = fc.asyncProperty(script, async (steps) => {
    const rig = await CacheRig.open({ stores })
    const model = new CacheModel<{ value: unknown; expiresAt: number }>(rig)
    const expected = (id: string) => {
      const row = model.map.get(id)
      return row && row.expiresAt > rig.now ? row.value : undefined
    }
    const write = (cache: RowCache | MapCache, id: string, slot: Slot, value: unknown) => {
      cache.write(slot, value === undefined ? undefined : Snapshot.of(value), rig.now)
      model.map.set(id, { value, expiresAt: rig.now + RETENTION_MS })
    }

    async function act(action: Action) {
      const { key } = action
      const maps = mapsOf(rig)
      const idOf = (subKey: string) => `${key}/${subKey}`
      if (action.type === 'get' || action.type === 'set') {
        const [slot] = await slotsOf(rig, valuesOf(rig), key, [''])
        expect(valuesOf(rig).read(slot, rig.now)).toEqual(expected(key))
        if (action.type === 'set') write(valuesOf(rig), key, slot, action.value)
      } else if (action.type === 'get-many' || action.type === 'set-many') {
        const subKeys = SUB_KEYS.slice(action.from, action.from + action.count)
        const slots = await slotsOf(rig, maps.rows, key, subKeys)
        expect(slots.map((slot) => maps.rows.read(slot, rig.now))).toEqual(subKeys.map(idOf).map(expected))
        if (action.type === 'set-many') for (const slot of slots) write(maps, idOf(slot.subKey), slot, action.value)
      } else {
        await rig.until(() => maps.range(key, { from: '', to: undefined, first: action.count }, rig.now) !== undefined)
        const slots = maps.range(key, { from: '', to: undefined, first: action.count }, rig.now) ?? []
        const live = SORTED.map((subKey) => [subKey, expected(idOf(subKey))]).filter(([, each]) => each !== undefined)
        expect(slots.map((slot) => [slot.subKey, maps.rows.read(slot, rig.now)])).toEqual(live.slice(0, action.count))
        if (action.type === 'shift') for (const slot of slots) write(maps, idOf(slot.subKey), slot, undefined)
      }
    }

    for (const step of steps) {
      if (step.type !== 'unit') await model.apply(step)
      else {
        await model.unit(step.keep, async () => {
          for (const each of step.actions) await act(each)
        })
      }
      expect(rig.state.dirtyBytes).toBeGreaterThanOrEqual(0)
    }
    await model.drain()
    expect([rig.state.bytes, rig.state.dirtyBytes]).toEqual([0, 0])
    await rig.reopen()
    for (const key of KEYS) {
      await act({ type: 'get', key })
      await act({ type: 'first', key, count: 100 })
    }
  })
  await fc.assert(property, runs(300))
})

test('many updates of a row become one write, and a row that came and went becomes none', async () => {
  const rig = await CacheRig.open({ stores })
  const values = valuesOf(rig)
  const [kept] = await slotsOf(rig, values, 'kept', [''])
  const [gone] = await slotsOf(rig, values, 'gone', [''])
  for (const count of [1, 2, 3]) for (const slot of [kept, gone]) values.write(slot, Snapshot.of(count), rig.now)
  values.write(gone, undefined, rig.now)
  expect((await rig.checkpoint()).rows.get('values')).toEqual({
    put: [{ key: 'kept', subKey: '', value: '3', expiresAt: rig.now + RETENTION_MS }],
    remove: [],
  })
})

test('a row in use outlasts idle ones when memory is short', async () => {
  const rig = await CacheRig.open({ stores })
  const values = valuesOf(rig)
  const [busy] = await slotsOf(rig, values, 'busy', [''])
  for (let at = 0; at < 10; at++) await slotsOf(rig, values, `idle-${at}`, [''])
  values.read(busy, rig.now)
  const budget = rig.state.bytes / 2
  await rig.state.tidy(budget)
  expect(rig.state.bytes).toBeLessThanOrEqual(budget)
  expect(values.slot('busy', '')).toBe(busy)
})

test('a row in memory beyond the range read so far does not hide the stored rows before it', async () => {
  const rig = await CacheRig.open({ stores })
  for (const slot of await slotsOf(rig, mapsOf(rig).rows, 'key', SORTED))
    mapsOf(rig).write(slot, Snapshot.of(1), rig.now)
  await rig.checkpoint()
  await rig.reopen()
  const maps = mapsOf(rig)
  await slotsOf(rig, maps.rows, 'key', SORTED.slice(-1))
  for (let count = 1; count <= SORTED.length; count++) {
    await rig.until(() => maps.range('key', { from: '', to: undefined, first: count }, rig.now) !== undefined)
    expect(maps.range('key', { from: '', to: undefined, first: count }, rig.now)?.map(({ subKey }) => subKey)).toEqual(
      SORTED.slice(0, count),
    )
  }
})

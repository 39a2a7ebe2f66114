import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import type { DeadlineCache } from '../../state/deadline-cache.ts'
import { CacheModel, events } from './cache-model.ts'
import { CacheRig, runs } from './cache-rig.ts'

const PAGE = 4096
const setup = { deadlines: ['flush'] }
const cacheOf = (rig: CacheRig) => rig.state.deadlines.get('flush') as DeadlineCache

function scripts(keys: number, counts: number[], maxLength: number) {
  const count = fc.constantFrom(...counts)
  const time = fc.nat(12)
  // Few distinct times, so that ties straddle every page border.
  const spread = fc.constantFrom(1, 3, 1000)
  const dueAt = fc.option(time, { nil: undefined })
  const set = fc.record({ type: fc.constant('set'), from: fc.nat(keys), count, dueAt, spread })
  const fire = fc.record({ type: fc.constant('fire'), time, count, again: dueAt, meddle: fc.boolean() })
  return fc.array(fc.oneof(set, fire, events([1]), events([1])), { maxLength, size: 'max' })
}
type Script = ReturnType<typeof scripts> extends fc.Arbitrary<infer S> ? S : never

async function check(stored: number, steps: Script): Promise<void> {
  const rig = await CacheRig.open(setup)
  const model = new CacheModel<number>(rig)
  const set = (key: string, dueAt: number | undefined) => {
    cacheOf(rig).set(key, dueAt)
    if (dueAt === undefined) model.map.delete(key)
    else model.map.set(key, dueAt)
  }

  async function fire(time: number, limit: number, again: number | undefined, meddle: boolean): Promise<number> {
    const cache = cacheOf(rig)
    await rig.state.load()
    const sorted = Float64Array.from(model.map.values()).sort()
    expect(cache.peek()?.dueAt).toBe(sorted.at(0))
    const due = cache.takeDue(time, limit)
    expect(due.length > 0).toBe(sorted[0] < time)
    expect(due.length).toBeLessThanOrEqual(limit)
    expect(due.filter(({ dueAt }, at) => dueAt !== sorted[at] || dueAt >= time)).toEqual([])
    expect(due.filter(({ key, dueAt }) => model.map.get(key) !== dueAt)).toEqual([])
    expect(new Set(due.map(({ key }) => key)).size).toBe(due.length)

    const moved = meddle ? due.at(-1) : undefined
    // Moving one deadline this often rebuilds the queue while the others are out of it.
    if (moved) for (let moves = stored && 4 * PAGE; moves >= 0; moves--) set(moved.key, moved.dueAt)
    expect(due.filter((deadline) => !cache.holds(deadline))).toEqual(moved ? [moved] : [])
    for (const deadline of due) {
      if (!cache.holds(deadline)) continue
      if (deadline === due[due.length >> 1]) await rig.state.load()
      set(deadline.key, again)
    }
    return due.length
  }

  for (let at = 0; at < stored; at++) set(`k${at}`, at % 5)
  await model.drain()
  for (const step of steps) {
    if (step.type === 'set') {
      for (let at = step.from; at < step.from + step.count; at++) {
        set(`k${at}`, step.dueAt === undefined ? undefined : step.dueAt + (at % step.spread))
      }
    } else if (step.type === 'fire') await fire(step.time, step.count, step.again, step.meddle)
    else await model.apply(step)
  }
  while ((await fire(Number.POSITIVE_INFINITY, 3000, undefined, false)) > 0);
  expect(model.map.size).toBe(0)
  await model.drain()
  expect(rig.state.bytes).toBe(0)
  expect(await rig.backend.readDeadlines({ name: 'flush', partition: 0 }, undefined, 1)).toEqual([])
}

test('a few deadlines behave as a sorted list through checkpoints and takeovers', async () => {
  await fc.assert(
    fc.asyncProperty(scripts(5, [1, 2, 4], 60), (steps) => check(0, steps)),
    runs(150),
  )
})

test('several pages of deadlines fire in order, each once', async () => {
  const stored = fc.constantFrom(PAGE, PAGE + 1, 2 * PAGE + 500)
  const property = fc.asyncProperty(stored, scripts(PAGE, [1, 700, PAGE, 5000], 24), check)
  await fc.assert(property, { ...runs(12), endOnFailure: true })
})

async function rigWith(count: number): Promise<CacheRig> {
  const rig = await CacheRig.open(setup)
  for (let at = 0; at < count; at++) cacheOf(rig).set(`k${at}`, at)
  await rig.checkpoint()
  return rig
}

test('a page read just before a checkpoint lands does not bring back what that checkpoint cancelled', async () => {
  const rig = await rigWith(3 * PAGE)
  cacheOf(rig).set('k0', undefined)
  cacheOf(rig).set('new', 0.5)
  await rig.cut()
  rig.landAfterReads = 1
  await rig.state.tidy(0)
  expect(rig.landAfterReads).toBe(0)
  expect(
    cacheOf(rig)
      .takeDue(2, 10)
      .map(({ key }) => key),
  ).toEqual(['new', 'k1'])
})

test('shrinking and takeover keep one page in memory', async () => {
  const rig = await rigWith(3 * PAGE)
  const all = rig.state.bytes
  await rig.state.tidy(0)
  expect(rig.state.bytes).toBe(all / 3)
  await rig.reopen()
  expect(rig.state.bytes).toBe(all / 3)
})

test('cancelled deadlines free their memory while an earlier one still waits', async () => {
  const rig = await rigWith(3 * PAGE)
  const all = rig.state.bytes
  for (let at = 1; at < 3 * PAGE; at++) cacheOf(rig).set(`k${at}`, undefined)
  await rig.checkpoint()
  expect(rig.state.bytes).toBeLessThan(all / 2)
})

test('a deadline that is set and cancelled between two checkpoints is never written', async () => {
  const rig = await rigWith(1)
  cacheOf(rig).set('brief', 5)
  cacheOf(rig).set('brief', undefined)
  expect((await rig.checkpoint()).deadlines.size).toBe(0)
})

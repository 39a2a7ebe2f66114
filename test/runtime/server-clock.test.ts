import { afterEach, beforeEach, expect, test, vi } from 'vitest'
import { ServerClock } from '../../runtime/server-clock.ts'

const HOUR_MS = 3_600_000
const server = { aheadMs: 0, delaysMs: [] as number[], now: () => 1e12 + server.aheadMs + performance.now() }

async function synced() {
  const clock = new ServerClock(async () => {
    const answer = server.now()
    vi.advanceTimersByTime(server.delaysMs.shift() ?? 0)
    return answer
  })
  await clock.sync()
  return clock
}

beforeEach(() => {
  server.aheadMs = 0
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance', 'Date'] })
})
afterEach(() => vi.useRealTimers())

test("it keeps the server's time, whatever the host's clock says and however slow one answer is", async () => {
  server.delaysMs = [300]
  const clock = await synced()
  vi.setSystemTime(0)
  vi.advanceTimersByTime(1234)
  expect(clock.now()).toBe(server.now())
})

test('a timer is never early, and can be far off', async () => {
  const clock = await synced()
  const ring = vi.fn()
  clock.at(clock.now() + HOUR_MS, ring)
  vi.advanceTimersByTime(HOUR_MS - 1)
  expect(ring).not.toHaveBeenCalled()
  vi.advanceTimersByTime(1)
  expect(ring).toHaveBeenCalledOnce()
})

test('when the server is set back it never runs backwards, says so, and slows until they agree', async () => {
  const clock = await synced()
  server.aheadMs = -5000
  const outcomes = []
  for (let round = 0; round < 6; round++) {
    const before = clock.now()
    outcomes.push(await clock.sync().catch(({ code }) => code))
    expect(clock.now()).toBeGreaterThanOrEqual(before)
    vi.advanceTimersByTime(2000)
  }
  expect(outcomes).toEqual([...Array(3).fill('CLOCK_SET_BACK'), undefined, undefined, undefined])
  expect(clock.now()).toBe(server.now())
})

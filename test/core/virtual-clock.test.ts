import { expect, test } from 'vitest'
import { sleep, within } from '../../core/clock.ts'
import { VirtualClock } from '../../core/virtual-clock.ts'

test('alarms ring at their time, ties in the order they were set, and cancelled ones never', async () => {
  const clock = new VirtualClock(0)
  const rung: string[] = []
  const set = (name: string, time: number) => clock.at(time, () => rung.push(`${name}@${clock.now()}`))
  set('late', 31)
  for (const name of 'abcd') set(name, 30)
  set('early', 10)
  set('cancelled', 20)()
  await clock.advanceTo(30)
  expect(rung).toEqual(['early@10', 'a@30', 'b@30', 'c@30', 'd@30'])
})

test('an alarm in the past does not ring synchronously, and time never runs backwards', async () => {
  const clock = new VirtualClock(100)
  const rung: number[] = []
  clock.at(50, () => rung.push(clock.now()))
  expect(rung).toEqual([])
  await clock.advanceTo(0)
  expect([rung, clock.now()]).toEqual([[100], 100])
})

test('work that an alarm starts finishes before time moves on', async () => {
  const clock = new VirtualClock(0)
  const woken: number[] = []
  void (async () => {
    for (;;) {
      await sleep(clock, 10)
      await clock.breathe()
      woken.push(clock.now())
    }
  })()
  await clock.advanceTo(35)
  expect([woken, clock.now()]).toEqual([[10, 20, 30], 35])
})

test('within tells whether work finished in time, and passes on its failure', async () => {
  const clock = new VirtualClock(0)
  const results = Promise.all([5, 15].map((ms) => within(clock, 10, sleep(clock, ms))))
  await clock.advanceTo(20)
  expect(await results).toEqual([true, false])
  await expect(within(clock, 10, Promise.reject(new Error('broken')))).rejects.toThrow('broken')
})

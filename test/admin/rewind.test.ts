import { expect, test } from 'vitest'
import { json, store, topic, topology } from '../../index.ts'
import { testDriver } from '../../testing.ts'

const input = topic('input', { value: json() })
const output = topic('output', { value: json() })
const totals = store('totals')

async function start(partitions = 1) {
  const job = topology('job', (builder) =>
    builder
      .stream(input)
      .groupBy('all', () => 'all')
      .aggregate(
        totals,
        () => 0,
        (total, n) => total + n,
      )
      .toStream()
      .to(output),
  )
  const driver = await testDriver(job, { partitions, now: Date.UTC(2030, 0) })
  for (const n of [1, 2, 4]) {
    await driver.send(input, n)
    await driver.advance('1h')
  }
  driver.read(output)
  return driver
}

test.each([
  ['earliest', 'keep', [8, 10, 14]],
  [{ offset: 2 }, 'keep', [11]],
  [{ time: '2030-01-01T00:30:00Z' }, 'clear', [2, 6]],
  ['earliest', 'clear', [1, 3, 7]],
  [{ time: '2031-01-01' }, 'keep', []],
])('to %j, with state to %s', async (to, state, sentAgain) => {
  await using driver = await start()
  await driver.rewind({ to, state })
  expect(driver.read(output)).toEqual(sentAgain)
  await driver.crash()
  expect(driver.read(output)).toEqual([])
  expect((await driver.admin.reconcile()).imbalances).toEqual([])
})

test('a dry run says what would happen, and changes nothing', async () => {
  await using driver = await start()
  const { moves, statement } = await driver.rewind({ to: { offset: 1 }, state: 'keep', dryRun: true })
  expect(moves).toEqual([{ topic: 'input', partition: 0, from: 3, to: 1 }])
  expect(statement.join('\n')).toMatch(
    /Up to 2 records[\s\S]*"totals" changes the state there a second time[\s\S]*again to "output"/,
  )
  expect(driver.read(output)).toEqual([])
})

test('clearing discards dead letters, since their records fail again', async () => {
  await using driver = await start()
  await driver.sendBytes(input, '{')
  await driver.rewind({ to: 'earliest', state: 'clear' })
  expect(await driver.deadLetters()).toMatchObject([{ id: 2 }])
  expect((await driver.admin.reconcile()).imbalances).toEqual([])
})

test.each([
  [{ to: { offset: 0 }, state: 'keep' }, 'An offset belongs to one partition'],
  [{ to: { offset: 9 }, state: 'keep', partition: 0 }, 'can go back to offsets 0 to 2'],
  [{ to: 'earliest', state: 'clear', partition: 0 }, 'all input must be rewound'],
  [{ to: 'earliest', state: 'keep', topic: 'output' }, 'The app reads "input" (0 to 1)'],
  [{ to: 'earliest' }, 'state is missing'],
])('%j is refused', async (options, message) => {
  await using driver = await start(2)
  await expect(driver.rewind(options)).rejects.toThrow(message)
})

test('outputs that are stored and not yet published are not lost to a rewind', async () => {
  await using driver = await start()
  await driver.crash({ at: 'before-kafka', skip: 1, downFor: '1m' })
  await driver.send(input, 8)
  await driver.rewind({ to: 'earliest', state: 'clear' })
  expect(driver.read(output)).toEqual([15])
  await driver.advance('1m')
  expect(driver.read(output)).toEqual([1, 3, 7, 15])
})

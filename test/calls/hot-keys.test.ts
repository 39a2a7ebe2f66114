import { expect, test } from 'vitest'
import { KeyTraffic } from '../../core/key-traffic.ts'
import { Spreader } from '../../core/spreader.ts'
import { topology } from '../../index.ts'
import { MemoryApp } from '../../runtime/driver/memory-app.ts'
import { Traffic } from '../../runtime/task/traffic.ts'
import { testDriver } from '../../testing.ts'
import { input, output } from './remote.ts'

const hot = { abovePerSecond: 10, coolAfter: '1m', spreadBy: ({ n }) => n }
const spreading = topology('job', (builder) =>
  builder
    .stream(input)
    .repartition('spread', { key: ({ key }) => key, hot })
    .to(output),
)

test('a hot key is spread, shown, and gathered again when it has cooled', async () => {
  const partitions = []
  const job = topology('job', (builder) => {
    const fail = () => JSON.parse('')
    builder
      .stream(input)
      .repartition('spread', { key: ({ key }) => key, hot })
      .peek(fail)
  })
  await using driver = await testDriver(job)
  // A dead letter tells which task a record reached.
  const tasksOf = async (key, count) => {
    for (let n = 0; n < count; n++) await driver.send(input, { key, n })
    const letters = (await driver.deadLetters()).slice(partitions.length)
    partitions.push(...letters)
    expect(letters.map((letter) => String(letter.key))).toEqual(Array(count).fill(key))
    return new Set(letters.map(({ partition }) => partition)).size
  }
  expect([await tasksOf('calm', 10), await tasksOf('busy', 40)]).toEqual([1, 3])
  await driver.advance('1s')
  expect(await driver.admin.keys()).toMatchObject([
    { step: 'spread', key: 'busy', perSecond: 40, share: 0.8, spreadUntil: driver.now + 59_000 },
    { key: 'calm', spreadUntil: undefined },
  ])
  expect(await tasksOf('busy', 9)).toBe(3)
  await driver.advance('1m')
  expect(await tasksOf('busy', 9)).toBe(1)
})

test('a key that is hot only over all instances is spread by each', async () => {
  const app = new MemoryApp(spreading, { now: 0, seed: 'a', partitions: () => 1, onRecord() {} })
  await app.start()
  const instances = ['a', 'b'].map((id) => new Traffic(app.host.plan, () => id))
  const spread = (now) => instances.map(({ spreaders }) => spreaders.get('spread').spreads('k', now))
  for (let count = 0; count < 6; count++) expect(spread(500)).toEqual([false, false])
  for (const each of [...instances, ...instances]) await each.share(app.backend, 1500)
  expect(spread(1500)).toEqual([true, true])
  app.crash()
})

test('the keys of a grouped stage are shown, and are gone once it is quiet', async () => {
  await using driver = await testDriver(topology('job', (builder) => builder.stream(input).groupByKey().to(output)))
  for (const key of ['rare', ...Array(30).fill('__proto__')]) await driver.send(input, 1, { key })
  await driver.advance('1s')
  expect(await driver.admin.keys()).toMatchObject([
    { step: 'input', key: '__proto__', hot: true },
    { key: 'rare', hot: false },
  ])
  await driver.advance('10s')
  expect(await driver.admin.keys()).toEqual([])
})

test('a busy key is found among many that come once', () => {
  const traffic = new KeyTraffic()
  for (let at = 0; at < 200_000; at++) traffic.add(at % 50 === 0 ? 'busy' : `once-${at}`, 1, 0)
  const { keys } = traffic.rates(1000, Infinity)
  expect(keys.length).toBeLessThanOrEqual(1024)
  expect(keys[0][0]).toBe('busy')
  expect(keys[0][1]).toBeGreaterThan(4000 - 200_000 / 1024)
})

test('only so many keys are hot at once', () => {
  const spreader = new Spreader({ abovePerSecond: 1, coolAfter: 1000 })
  for (let at = 0; at < 1000; at++) spreader.spreads(`key-${at >> 1}`, 0)
  expect(spreader.hot(0)).toHaveLength(100)
})

test('a spread stream has no keyed steps, merged or not', () => {
  topology('job', (builder) => {
    const plain = builder.stream(input)
    const spread = plain.repartition('spread', { key: String, hot })
    for (const stream of [spread, spread.merge(plain), plain.merge(spread)]) {
      expect(stream).not.toHaveProperty('groupByKey')
      expect(() => stream.aggregate()).toThrow('keeps state by key')
      stream.to(output)
    }
  })
})

import { bytes, json, string, topic, topology } from 'millrace'
import { testDriver } from 'millrace/testing'
import { expect, test } from 'vitest'
import { deadCodes, numbers, output, pipeline } from './fixtures.ts'

const other = topic('other', { value: json<unknown>() })

test('filter counts what it drops, by reason', async () => {
  await using driver = await testDriver(pipeline((s) => s.filter((n) => n > 0).filter((n) => n < 10, 'too-big')))
  for (const n of [-1, 5, 50, 0]) await driver.send(numbers, n)
  expect(driver.read(output)).toEqual([5])
  expect(driver.dropped()).toEqual({ filtered: 2, 'too-big': 1 })
})

test('mapValues keeps the key, the timestamp and the headers', async () => {
  await using driver = await testDriver(pipeline((s) => s.mapValues((n, key) => `${key}=${n}`)))
  await driver.send(numbers, 1, { key: 'a', timestamp: 1234, headers: [['trace', 'x']] })
  await driver.send(numbers, 2)
  expect(driver.readRecords(output)).toMatchObject([
    { key: 'a', value: 'a=1', timestamp: 1234, headers: [['trace', Buffer.from('x')]] },
    { key: null, value: 'null=2', timestamp: driver.now },
  ])
})

test('flatMapValues takes any iterable, and counts an empty one', async () => {
  function* upTo(n: number): Generator<number> {
    for (let at = 1; at <= n; at++) yield at
  }
  await using driver = await testDriver(pipeline((s) => s.flatMapValues(upTo)))
  for (const n of [3, 0]) await driver.send(numbers, n)
  expect(driver.read(output)).toEqual([1, 2, 3])
  expect(driver.dropped()).toEqual({ empty: 1 })
})

test('flatMapValues refuses a string, which would come apart into characters', async () => {
  await using driver = await testDriver(pipeline((s) => s.flatMapValues(() => 'abc' as never)))
  await driver.send(numbers, 1)
  expect(driver.read(output)).toEqual([])
  expect(await driver.deadLetters()).toMatchObject([{ step: 'flatMapValues#1', code: 'NOT_ITERABLE' }])
})

test('peek sees each record and passes it on', async () => {
  const seen: unknown[] = []
  await using driver = await testDriver(pipeline((s) => s.peek((n, key) => seen.push([key, n]))))
  await driver.send(numbers, 1, { key: 'a' })
  expect(seen).toEqual([['a', 1]])
  expect(driver.read(output)).toEqual([1])
})

test('split takes the first branch that matches, and counts what goes nowhere', async () => {
  const app = topology('test', (builder) => {
    const { big, even } = builder
      .stream(numbers)
      .split({ big: (n) => n > 9, even: (n) => n % 2 === 0, seven: (n) => n === 7 })
    big.to(output)
    even.to(other)
  })
  await using driver = await testDriver(app)
  for (const n of [10, 2, 7, 3]) await driver.send(numbers, n)
  expect([driver.read(output), driver.read(other)]).toEqual([[10], [2]])
  expect(driver.dropped()).toEqual({ unrouted: 1, unmatched: 1 })
})

test('a handle used twice sends records both ways, or neither if one way throws', async () => {
  const app = topology('test', (builder) => {
    const stream = builder.stream(numbers)
    stream.to(output)
    stream.mapValues((n) => n.toFixed(n)).to(other)
  })
  await using driver = await testDriver(app)
  for (const n of [1, -1]) await driver.send(numbers, n)
  expect([driver.read(output), driver.read(other)]).toEqual([[1], ['1.0']])
  expect(await driver.deadLetters()).toMatchObject([{ step: 'mapValues#1', code: 'THREW' }])
})

test('merge takes a backlog in order of timestamp', async () => {
  const app = topology('test', (builder) => builder.stream(numbers).merge(builder.stream(other)).to(output))
  await using driver = await testDriver(app, { partitions: 1 })
  await driver.crash({ downFor: '1s' })
  for (const timestamp of [1, 4, 5]) await driver.send(numbers, timestamp, { timestamp })
  for (const timestamp of [2, 3, 6]) await driver.send(other, timestamp, { timestamp })
  await driver.advance('2s')
  expect(driver.read(output)).toEqual([1, 2, 3, 4, 5, 6])
})

test('merge reads every partition of topics that differ in width', async () => {
  const app = topology('test', (builder) => builder.stream(numbers).merge(builder.stream(other)).to(output))
  await using driver = await testDriver(app, { partitions: { input: 1, other: 4 } })
  await driver.send(other, 'last', { partition: 3 })
  await driver.send(numbers, 1)
  expect(driver.read(output)).toEqual(['last', 1])
})

test('two regrouped streams meet by key, and their batch goes idle', async () => {
  const app = topology('test', (builder) => {
    const left = builder.stream(numbers).groupBy('left', () => 'k')
    const right = builder.stream(other).groupBy('right', () => 'k')
    left.merge(right).batch('both', { idle: '1s', maxWait: '1h' }).to(output)
  })
  await using driver = await testDriver(app, { partitions: { input: 2, other: 5 } })
  await driver.send(numbers, 1)
  await driver.send(other, 'x')
  await driver.advance('2s')
  expect(driver.read(output)).toMatchObject([{ items: [1, 'x'], reason: 'idle' }])
})

test('a stream merged with its own regrouping still goes idle', async () => {
  const app = pipeline((s) =>
    s
      .groupByKey()
      .merge(s.groupBy('totals', () => 'total'))
      .batch('both', { idle: '1s', maxWait: '1h' }),
  )
  await using driver = await testDriver(app)
  await driver.send(numbers, 1, { key: 'a' })
  await driver.advance('2s')
  expect(driver.read(output)).toMatchObject([{ reason: 'idle' }, { reason: 'idle' }])
})

test('groupBy brings equal keys together, an integer and its text alike', async () => {
  const app = pipeline((s) =>
    s.groupBy('by', (n) => (n === 1 ? 42 : '42'), { partitions: 7 }).batch('all', { maxWait: '1m', maxSize: 3 }),
  )
  await using driver = await testDriver(app)
  for (const partition of [0, 1, 2]) await driver.send(numbers, partition, { partition })
  expect(driver.readRecords(output)).toMatchObject([{ key: '42', value: { items: [0, 1, 2] } }])
})

test.each([undefined, null, 1.5, 2 ** 53, {}, '\ud800'])('groupBy dead-letters the key %j', async (key) => {
  await using driver = await testDriver(pipeline((s) => s.groupBy('by', () => key as string)))
  await driver.send(numbers, 1)
  expect(await driver.deadLetters()).toMatchObject([{ step: 'by#key', code: 'BAD_KEY' }])
})

test('Date, Map, Set, bigint and bytes cross a repartition and a batch unchanged', async () => {
  const rich = { at: new Date(5), map: new Map([[1n, new Set([undefined])]]), raw: Uint8Array.of(255), nan: Number.NaN }
  const seen: unknown[] = []
  const app = topology('test', (builder) => {
    builder
      .stream(numbers)
      .mapValues(() => rich)
      .groupBy('by', () => 'k')
      .batch('all', { maxWait: '1s' })
      .peek(({ items }) => seen.push(...items))
  })
  await using driver = await testDriver(app)
  await driver.send(numbers, 1)
  await driver.crash()
  await driver.advance('2s')
  expect(seen).toStrictEqual([rich])
})

test('a class instance is refused at a repartition', async () => {
  class Money {}
  await using driver = await testDriver(pipeline((s) => s.mapValues(() => new Money()).groupBy('by', () => 'k')))
  await driver.send(numbers, 1)
  expect(await deadCodes(driver)).toEqual(['VALUE_NOT_STORABLE'])
})

test('an async callback stops the task and names its step', async () => {
  await using driver = await testDriver(pipeline((s) => s.mapValues((async (n: number) => n) as never)))
  await expect(driver.send(numbers, 1)).rejects.toThrow(/Step "mapValues#1".*remove "async"/)
  expect(await deadCodes(driver)).toEqual([])
})

test('text goes in and bytes come out through their serdes', async () => {
  const [text, raw] = [topic('text', { value: string() }), topic('raw', { value: bytes() })]
  const app = topology('test', (builder) =>
    builder
      .stream(text)
      .mapValues((value) => Buffer.from(value))
      .to(raw),
  )
  await using driver = await testDriver(app)
  await driver.send(text, 'é')
  await driver.send(text, '')
  expect(driver.read(raw)).toEqual([Uint8Array.of(0xc3, 0xa9), Uint8Array.of()])
})

test('any Standard Schema checks and converts what is read, once', async () => {
  let calls = 0
  const validate = (value: unknown) =>
    ++calls && typeof value === 'string'
      ? { value: value.length }
      : { issues: [{ message: 'no', path: [{ key: 'a' }] }] }
  const lengths = topic('input', { value: json({ '~standard': { version: 1, vendor: 'own', validate } }) })
  await using driver = await testDriver(topology('test', (b) => b.stream(lengths).groupBy('by', String).to(output)))
  await driver.sendBytes(lengths, '"abc"')
  await driver.sendBytes(lengths, '1')
  expect(driver.read(output)).toEqual([3])
  expect(await driver.deadLetters()).toMatchObject([{ code: 'INVALID_VALUE', error: 'a: no' }])
  expect(calls).toBe(2)
})

test('a topic that the topology writes can be read by it too', async () => {
  const app = topology('test', (builder) => {
    builder.stream(numbers).to(other)
    builder.stream(other).to(output)
  })
  await using driver = await testDriver(app)
  await driver.send(numbers, 1)
  expect([driver.read(other), driver.read(output)]).toEqual([[1], [1]])
})

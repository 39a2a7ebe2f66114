import { json, type Partitioner, type Topic, type Topology, topic, topology } from 'millrace'
import { testDriver } from 'millrace/testing'
import { describe, expect, test } from 'vitest'
import { deadCodes, numbers, output, pipeline } from './fixtures.ts'

/** Of 7 partitions, from the published hashes of "foobar": murmur2 -790332482 and CRC32 0x9ef61f95. */
const HOME = { java: (-790332482 & 0x7fffffff) % 7, librdkafka: 0x9ef61f95 % 7 }
const WIDE = { partitions: 7 }

const placedBy = (partitioner?: Partitioner): Topic<number> => topic('input', { value: json<number>(), partitioner })
const grouping = (source: Topic<number>): Topology => topology('test', (b) => b.stream(source).groupByKey().to(output))

describe.each([
  ['java', 'librdkafka'],
  ['librdkafka', 'java'],
] as const)('with %s', (own, foreign) => {
  test('a record that the other partitioner placed is dead-lettered', async () => {
    await using driver = await testDriver(grouping(placedBy(own)), WIDE)
    await driver.send(numbers, 1, { key: 'foobar', partition: HOME[foreign] })
    await driver.send(numbers, 2, { key: 'foobar', partition: HOME[own] })
    expect(driver.read(output)).toEqual([2])
    expect(await driver.deadLetters()).toMatchObject([
      { step: 'groupByKey#1', code: 'MISPLACED_KEY', error: expect.stringContaining(`${own} partitioner`) },
    ])
  })

  test('the partitioner is learnt from the first record, and outlives a crash', async () => {
    await using driver = await testDriver(grouping(placedBy()), WIDE)
    await driver.send(numbers, 1, { key: 'foobar', partition: HOME[own] })
    await driver.crash()
    await driver.send(numbers, 2, { key: 'foobar', partition: HOME[foreign] })
    expect(driver.read(output)).toEqual([1])
    expect(await deadCodes(driver)).toEqual(['MISPLACED_KEY'])
  })

  test('output is placed by it', async () => {
    const sink = topic('output', { value: json(), partitioner: own })
    await using driver = await testDriver(
      topology('test', (b) => b.stream(numbers).to(sink)),
      WIDE,
    )
    await driver.send(numbers, 1, { key: 'foobar' })
    expect(driver.readRecords(sink)).toMatchObject([{ partition: HOME[own] }])
  })

  test('admin finds the owner of a key', async () => {
    await using driver = await testDriver(
      pipeline((s) => s.groupByKey().batch('all', { maxWait: '1h' })),
      WIDE,
    )
    await driver.send(placedBy(own), 1, { key: 'foobar' })
    expect(await driver.admin.pending('all', 'foobar')).toMatchObject({ count: 1 })
    await driver.admin.flush('all', 'foobar')
    expect(driver.read(output)).toMatchObject([{ reason: 'manual' }])
  })
})

test('a null key, or one that the value contradicts, is dead-lettered', async () => {
  await using driver = await testDriver(pipeline((s) => s.groupByKey({ key: (n) => n })))
  for (const key of [null, '2', '1']) await driver.send(numbers, 1, { key })
  expect(driver.read(output)).toEqual([1])
  expect(await deadCodes(driver)).toEqual(['NULL_KEY', 'WRONG_KEY'])
})

test('grouped topics of different widths are refused at start', async () => {
  const other = topic('other', { value: json<number>() })
  const app = topology('test', (b) => b.stream(numbers).merge(b.stream(other)).groupByKey().to(output))
  await expect(testDriver(app, { partitions: { input: 2, other: 3 } })).rejects.toThrow(
    /"input" \(2 partitions\) with "other" \(3\)/,
  )
})

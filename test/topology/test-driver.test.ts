import { json, topic } from 'millrace'
import { testDriver } from 'millrace/testing'
import { expect, test } from 'vitest'
import { CRASH_POINTS, numbers, output, pipeline } from './fixtures.ts'

const copy = pipeline((stream) => stream)

test('the clock moves only when it is told to', async () => {
  await using driver = await testDriver(copy, { now: new Date(5000) })
  for (let n = 0; n < 50; n++) await driver.send(numbers, n)
  expect(driver.now).toBe(5000)
  await driver.advance('1.5s')
  expect(driver.now).toBe(6500)
})

test.each(CRASH_POINTS)('a crash %s loses and repeats nothing', async (at) => {
  let calls = 0
  await using driver = await testDriver(pipeline((stream) => stream.peek(() => calls++)))
  await driver.crash({ at, skip: 1, downFor: '1s' })
  await driver.send(numbers, 1)
  await driver.send(numbers, 2)
  const before = driver.read(output)
  expect(before).toEqual(at === 'after-kafka' ? [1, 2] : [1])
  await driver.advance('2s')
  expect([...before, ...driver.read(output)]).toEqual([1, 2])
  expect(calls).toBe(at === 'before-mysql' ? 3 : 2)
})

test('mistakes in a test are named', async () => {
  await using driver = await testDriver(copy)
  const stray = topic('stray', { value: json() })
  await expect(driver.send(stray, 1)).rejects.toThrow('does not read topic "stray"')
  expect(() => driver.read(stray)).toThrow('does not write topic "stray"')
  await expect(driver.send(numbers, 1, { partition: 3 })).rejects.toThrow('partition is 3')
  await expect(driver.advance(5 as never)).rejects.toThrow('must be a duration')
  await expect(driver.crash({ at: 'later' as never })).rejects.toThrow('before-mysql')
  await expect(testDriver(copy, { partitions: { inptu: 1 } })).rejects.toThrow(/"inptu".*input, output/)
  await expect(testDriver(copy, { now: new Date(-1) })).rejects.toThrow(/now is .*1970/)
})

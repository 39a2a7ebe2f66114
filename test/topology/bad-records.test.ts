import { createHash } from 'node:crypto'
import { bytes, json, topic, topology } from 'millrace'
import { testDriver } from 'millrace/testing'
import { expect, test } from 'vitest'
import { deadCodes, input, numbers, output, pipeline } from './fixtures.ts'

const dead = topic('dead', { value: bytes() })
const copying = topology('test', (b) => b.stream(input, { maxBytes: '2MiB' }).to(output), { deadLetterTopic: 'dead' })
const nested = (depth: number): string => '['.repeat(depth) + ']'.repeat(depth)
const text = (headers: readonly (readonly [string, unknown])[]) =>
  Object.fromEntries(headers.map(([name, value]) => [name, String(value)]))

test.each([
  ['TOMBSTONE', null],
  ['NOT_JSON', ''],
  ['NOT_JSON', '{"a":'],
  ['NOT_UTF8', Uint8Array.of(0x22, 0xff, 0x22)],
  ['VALUE_TOO_DEEP', nested(101)],
  ['RECORD_TOO_LARGE', `"${'x'.repeat(2 ** 21)}"`],
  ['OUTPUT_TOO_LARGE', `"${'x'.repeat(1_100_000)}"`],
])('%s is dead-lettered with its bytes, and its neighbours go on (%#)', async (code, value) => {
  await using driver = await testDriver(copying, { partitions: 1 })
  await driver.crash({ downFor: '1s' })
  for (const each of ['1', value, nested(100)]) await driver.sendBytes(input, each, { key: 'k' })
  await driver.advance('2s')
  expect(driver.read(output)).toEqual([1, JSON.parse(nested(100))])
  const [letter, ...more] = await driver.deadLetters()
  expect([letter.code, letter.origin, more]).toEqual([code, { topic: 'input', partition: 0, offset: 1 }, []])
  expect(letter.value?.toString('base64')).toBe(value === null ? undefined : Buffer.from(value).toString('base64'))
  expect(driver.read(dead)).toHaveLength(1)
})

test('the copy has the original key, value and headers, and the cause', async () => {
  await using driver = await testDriver(copying)
  await driver.sendBytes(input, Uint8Array.of(255), { key: 'k', partition: 2, headers: [['trace', 'x']] })
  const [{ key, value, headers }] = driver.readRecords(dead)
  expect([key, value]).toEqual(['k', Uint8Array.of(255)])
  expect(text(headers)).toEqual({
    trace: 'x',
    'millrace-code': 'NOT_UTF8',
    'millrace-error': 'The bytes are not UTF-8 text.',
    'millrace-step': 'input',
    'millrace-origin-topic': 'input',
    'millrace-origin-partition': '2',
    'millrace-origin-offset': '0',
  })
})

test('a copy that the topic cannot take goes without its bytes, and says so', async () => {
  await using driver = await testDriver(copying)
  const noise = createHash('shake256', { outputLength: 3e6 }).digest()
  await driver.sendBytes(input, noise, { key: 'k' })
  const [{ key, value, headers }] = driver.readRecords(dead)
  expect([key, value, text(headers)['millrace-omitted']]).toEqual(['k', null, expect.stringContaining('MySQL')])
  expect((await driver.deadLetters())[0].value?.equals(noise)).toBe(true)
})

test('a key may have 1,024 bytes and no more', async () => {
  await using driver = await testDriver(pipeline((s) => s.groupBy('by', (n) => 'é'.repeat(512) + 'x'.repeat(n))))
  for (const n of [0, 1]) await driver.send(numbers, n)
  expect(driver.read(output)).toEqual([0])
  expect(await deadCodes(driver)).toEqual(['KEY_TOO_LARGE'])
})

test('a key that is not UTF-8 is dead-lettered', async () => {
  const latin1 = { encode: (key: string) => Buffer.from(key, 'latin1'), decode: String }
  await using driver = await testDriver(copying)
  await driver.send(topic('input', { key: latin1, value: json() }), 1, { key: 'é' })
  expect(await deadCodes(driver)).toEqual(['BAD_KEY'])
})

test.each([
  ['count', () => Array.from({ length: 100_001 }, () => 0)],
  ['bytes', () => Array.from({ length: 40 }, () => 'x'.repeat(1e6))],
])('a record that fans out too far by %s emits nothing', async (_, explode) => {
  await using driver = await testDriver(pipeline((s) => s.flatMapValues<unknown>(explode)))
  await driver.send(numbers, 1)
  expect(driver.read(output)).toEqual([])
  expect(await deadCodes(driver)).toEqual(['FAN_OUT_TOO_LARGE'])
})

test('1,000 throws in a row pause the task, and a success starts the count again', async () => {
  await using driver = await testDriver(
    pipeline((s) => s.mapValues((n) => n.toFixed(n))),
    { partitions: 1 },
  )
  await driver.crash({ downFor: '1s' })
  for (let at = 0; at < 2100; at++) await driver.send(numbers, at === 999 ? 1 : -1)
  await expect(driver.advance('2s')).rejects.toThrow(/threw 1000 times in a row, last in step "mapValues#1"/)
  expect(driver.read(output)).toEqual(['1.0'])
  expect(await driver.deadLetters()).toHaveLength(1999)
})

test('any number of malformed records leaves the task running', async () => {
  await using driver = await testDriver(copying, { partitions: 1 })
  await driver.crash({ downFor: '1s' })
  for (let at = 0; at <= 1100; at++) await driver.sendBytes(input, at < 1100 ? '{' : '1')
  await driver.advance('2s')
  expect(driver.read(output)).toEqual([1])
  expect(await Array.fromAsync(driver.admin.deadLetters())).toHaveLength(1100)
})

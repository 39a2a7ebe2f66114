import { inspect } from 'node:util'
import { long, schemaRegistry, store, topic, topology } from 'millrace'
import { avro } from 'millrace/avro'
import { testDriver } from 'millrace/testing'
import { expect, test } from 'vitest'
import { encodersOf } from '../../runtime/prepare-serdes.ts'
import { millrace } from '../cli/millrace.ts'
import { bytesOf, cases, decode, encode, startRegistry } from './fixtures.ts'

const { schema, value } = cases.avro

test('a schema is asked for once, however many records need it', async () => {
  const { registry, server } = await startRegistry({ username: 'key', password: 'sécret' })
  const serde = avro(registry, schema)
  await Promise.all([1, 2, 3].map(() => decode(serde, bytesOf('avro-older'))))
  await decode(serde, bytesOf('avro-older'))
  expect(server.requests.map(({ headers }) => headers.authorization)).toEqual(['Basic a2V5OnPDqWNyZXQ='])
})

test('a new schema is registered under the topic, unless that is turned off', async () => {
  const { registry, server } = await startRegistry()
  const strict = schemaRegistry({ url: `${server.url}/`, register: false })
  await expect(encode('new', avro(strict, '"int"'), 1)).rejects.toMatchObject({ code: 'SCHEMA_NOT_REGISTERED' })
  const written = await encode('new', avro(registry, '"int"'), 1)
  expect(server.entries.at(-1)).toMatchObject({ subject: 'new-value', id: Number.parseInt(written.slice(0, 10), 16) })
  expect(await encode('other', avro(strict, '"int"', { subject: 'new-value' }), 1)).toBe(written)
})

test.each([
  ['hang', 'REGISTRY_UNAVAILABLE'],
  ['drop', 'REGISTRY_UNAVAILABLE'],
  [[503, {}], 'REGISTRY_UNAVAILABLE'],
  [[429, {}], 'REGISTRY_UNAVAILABLE'],
  [[401, { error_code: 401, message: 'Bad token hunter2' }], 'REGISTRY_REFUSED'],
  [[404, { message: 'No such page' }], 'REGISTRY_REFUSED'],
  [[200, { welcome: true }], 'REGISTRY_REFUSED'],
])("%j is not the record's fault, shows no secret, and is not remembered", async (fault, code) => {
  const { registry, server } = await startRegistry({
    token: async () => 'hunter2',
    timeout: fault === 'hang' ? '2s' : '20s',
  })
  const serde = avro(registry, schema)
  server.fault = fault
  const error = await serde.prepareDecode(bytesOf('avro')).catch((error) => error)
  expect(error.code).toBe(code)
  expect(inspect([error, registry], { showHidden: true })).not.toContain('hunter2')
  server.fault = undefined
  expect(await decode(serde, bytesOf('avro'))).toEqual(value)
})

test.each(['https://key:hunter2@registry', 'registry:8081', undefined])('%s is refused as its URL', (url) => {
  expect(() => schemaRegistry({ url })).toThrow(/^schemaRegistry\(\): url is (?!.*hunter2)/)
})

test('a token that never comes is an outage', async () => {
  const { registry } = await startRegistry({ token: () => new Promise(() => {}), timeout: '10ms' })
  await expect(registry.byId(1)).rejects.toMatchObject({ code: 'REGISTRY_UNAVAILABLE' })
})

test('a stage that holds keys prepares their serde', async () => {
  const { registry } = await startRegistry()
  const input = topic('input', { key: avro(registry, '"string"'), value: long() })
  const { stages } = topology('job', (builder) => builder.stream(input, { onError: 'hold-key' }).peek(String))
  expect(encodersOf(stages[0], stages)).toEqual([input.key])
})

test('the test driver needs no registry, and its values can be stored', async () => {
  const { registry, server } = await startRegistry()
  const orders = topic('orders', { key: avro(registry, '"string"'), value: avro(registry, schema) })
  const latest = topic('latest', { value: avro(registry, schema) })
  const counts = topic('counts', { value: long() })
  const job = topology('job', (builder) => {
    const byKey = builder.stream(orders).groupByKey()
    byKey
      .reduce(store('last'), (_, next) => next)
      .toStream()
      .to(latest)
    byKey.count(store('count')).toStream().to(counts)
  })
  await using driver = await testDriver(job)
  await driver.send(orders, value, { key: 'a' })
  await driver.crash()
  expect([driver.read(latest), driver.read(counts), server.requests]).toEqual([[value], [1], []])

  await driver.sendBytes(orders, bytesOf('avro-newer'), { key: 'a' })
  expect(driver.read(latest)).toEqual([value])
})

test('replay refuses a line whose key the serde cannot write', () => {
  const { stdout, stderr } = millrace(
    ['replay', 'test/serdes/binary-job.ts', '-', '--key', 'note'],
    '{"id":1,"note":"x5"}',
  )
  expect([stdout, stderr]).toEqual(['', expect.stringContaining("line 1: The key cannot be written: 'x5'")])
})

test('replay reads and prints binary topics as JSON, and names the line that does not fit', () => {
  const lines = ['{"id":9007199254740993,"at":1798884000000}', '{"id":"x","at":1798884000001}', '{"id":2}', '{']
  const { stdout, stderr } = millrace(
    ['replay', 'test/serdes/binary-job.ts', '-', '--key', 'id', '--time', 'at'],
    lines.join('\n'),
  )
  expect(stdout).toBe('{"topic":"ids","key":"9007199254740993","value":9007199254740993}\n')
  expect(stderr).toMatch(/line 2: id: must be of Avro type.*\n.*line 3: at: is missing\n.*line 4: .*not JSON/)
})

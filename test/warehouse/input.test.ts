import { bytes, json, string, topic } from 'millrace'
import { expect, test } from 'vitest'
import { settingsFrom } from '../../examples/warehouse/settings.ts'
import { warehouse } from '../../examples/warehouse/warehouse.ts'
import { drain, job, order, requests, send } from './fixtures.ts'

const deadLetters = topic('transfer-dead-letters', { value: bytes() })
const withField = (field: string): string => JSON.stringify(order('A')).replace(/}$/, `,${field}}`)
const withQuantity = (quantity: string): string => withField(`"items":[{"sku":"S1","quantity":${quantity}}]`)

test('the Kafka key may be the order, the location, null or any bytes', async () => {
  await using driver = await job()
  for (const key of ['A', 'WH-42', null]) await send(driver, [order(String(key))], { key })
  const binary = { encode: () => Uint8Array.of(255), decode: String }
  await driver.send(topic(requests.name, { key: binary, value: json() }), order('B'), { key: '' })
  expect(await drain(driver)).toMatchObject([{ order_ids: ['A', 'WH-42', 'null', 'B'] }])
})

test('null means absent, version 0 is a version, and unknown fields are ignored', async () => {
  await using driver = await job()
  await send(driver, [{ ...order('A'), version: null, cancelled: null, note: 'x' }, order('A')])
  await send(driver, [order('B', 1, { version: 0 }), order('B', 9, { version: 0 })])
  expect(await drain(driver)).toMatchObject([{ order_ids: ['A', 'B'], items: [{ quantity: 2 }] }])
  expect(driver.dropped()).toEqual({ duplicate: 2 })
})

test('an integer and its text are one id, and come out as text', async () => {
  await using driver = await job()
  const request = (id: unknown, order_id = id) => ({ order_id, location_id: id, items: [{ sku: id, quantity: 1 }] })
  await send(driver, [request(42), request('42'), request('42', 0)])
  expect(await drain(driver)).toMatchObject([
    { location_id: '42', order_ids: ['42', '0'], items: [{ sku: '42', quantity: 2 }] },
  ])
})

test('ids and SKUs are compared byte for byte', async () => {
  const names = ['Hà', 'Hà'.normalize('NFD'), 'ha', 'HA', 'ha ', '042', '42', '__proto__']
  await using driver = await job()
  await send(
    driver,
    names.map((name) => order(name, 1, { items: [{ sku: name, quantity: 1 }] })),
  )
  expect(await drain(driver)).toMatchObject([{ order_ids: names, items: names.map((sku) => ({ sku })) }])
  await send(
    driver,
    names.map((location_id) => order('A', 1, { location_id })),
  )
  expect(await drain(driver)).toHaveLength(names.length)
})

test.each([
  [withField('"order_id":""'), /^order_id: must be a non-empty string/],
  [withField('"order_id":null'), /^order_id: must/],
  [withField('"order_id":1.5'), /^order_id: must/],
  [withField('"order_id":9007199254740993'), /^order_id: .*below 2\^53/],
  [withField('"location_id":true'), /^location_id: must/],
  [withField('"location_id":"\\ud800"'), /^location_id: must/],
  [withField(`"location_id":"${'x'.repeat(1025)}"`), /^location_id: .*1024 bytes/],
  [withField('"items":[]'), /^items: must hold at least one item/],
  [withField('"items":null'), /^items: must hold/],
  [withField('"items":{}'), /^items: .*array/],
  [withField('"items":[{"quantity":1}]'), /^items.0.sku: must/],
  ...['0', '-1', '1.5', '"2"', 'null', '9007199254740993', '1e999'].map(
    (quantity) => [withQuantity(quantity), /^items.0.quantity: must be a positive integer/] as const,
  ),
  ...['-1', '1.5', '"1"'].map((version) => [withField(`"version":${version}`), /^version: must/] as const),
  [withField('"cancelled":"true"'), /^cancelled: .*boolean/],
  ['[]', /^value: .*object/],
  ['null', /^value: .*object/],
  ['{"order_id":', /not JSON/],
])('bad request %# is dead-lettered with its bytes, the field and the reason', async (sent, reason) => {
  await using driver = await job()
  await driver.sendBytes(requests, sent, { key: 'its key' })
  await send(driver, [order('good')])
  const [{ key, value, headers }, ...more] = driver.readRecords(deadLetters)
  expect([key, Buffer.from(value).toString(), more]).toEqual(['its key', sent, []])
  expect(String(Object.fromEntries(headers)['millrace-error'])).toMatch(reason)
  expect(await drain(driver)).toMatchObject([{ order_ids: ['good'] }])
})

test('WAREHOUSE_KEYED skips the repartition, and dead-letters a request keyed otherwise', async () => {
  const env = { WAREHOUSE_KEYED: 'true' }
  expect(warehouse(settingsFrom(env)).describe()).not.toContain('internal')
  await using driver = await job(env)
  for (const key of ['A', null, 'WH-42']) await send(driver, [order(String(key))], { key })
  expect(await drain(driver)).toMatchObject([{ order_ids: ['WH-42'] }])
  expect(await driver.deadLetters()).toHaveLength(2)
})

test('the defaults are those of the contract, and an empty variable is unset', () => {
  expect(settingsFrom({ WAREHOUSE_IDLE: ' ' })).toEqual({
    idle: '5m',
    maxWait: '30m',
    maxSize: 500,
    retention: '90d',
    topicPrefix: 'transfer',
    inputTopic: 'transfer-requests',
    keyed: false,
  })
})

test('a shadow run reads the real topic and writes under its own prefix', () => {
  const topics = (env: NodeJS.ProcessEnv) =>
    warehouse(settingsFrom(env))
      .describe()
      .match(/(?<!internal )topic \S+/g)
  const written = ['amendments', 'batches', 'dead-letters'].map((name) => `topic shadow-${name}`)
  expect(topics({ WAREHOUSE_TOPIC_PREFIX: 'shadow' })).toEqual(['topic shadow-requests', ...written])
  expect(topics({ WAREHOUSE_TOPIC_PREFIX: 'shadow', WAREHOUSE_INPUT_TOPIC: 'real' })).toEqual([
    'topic real',
    ...written,
  ])
})

test('the job will not read an old topic without being told where to start', () => {
  expect(warehouse(settingsFrom({})).stages[0].sources).toMatchObject([{ requireStart: true }])
})

test.each([
  ['WAREHOUSE_IDLE', '5', /ms, s, m, h, d/],
  ['WAREHOUSE_IDLE', '5M', /ms, s, m, h, d/],
  ['WAREHOUSE_IDLE', '0s', /from 1ms/],
  ['WAREHOUSE_MAX_WAIT', '30 minutes', /such as "5m"/],
  ['WAREHOUSE_MAX_WAIT', '90d', /WAREHOUSE_RETENTION/],
  ['WAREHOUSE_RETENTION', '10m', /WAREHOUSE_MAX_WAIT/],
  ...['0', '1.5', '1,000', '1.000', '0x10', 'many'].map(
    (size) => ['WAREHOUSE_MAX_SIZE', size, /1 to 1000000/] as const,
  ),
  ['WAREHOUSE_KEYED', 'maybe', /true or false/],
  ['WAREHOUSE_TOPIC_PREFIX', 'a b', /letters, digits/],
  ['WAREHOUSE_INPUT_TOPIC', '..', /letters, digits/],
  ['WAREHOUSE_INPUT_TOPIC', 'transfer-batches', /that the job writes/],
])('%s=%s is refused with its name, its value and what is allowed', (name, value, allowed) => {
  const start = () => warehouse(settingsFrom({ [name]: value }))
  for (const part of [name, `'${value}'`, allowed]) expect(start).toThrow(part)
})

test('a URL in the wrong variable does not give its password away', () => {
  const start = () => settingsFrom({ WAREHOUSE_INPUT_TOPIC: 'mysql://app:hunter2@db/streams' })
  expect(start).toThrow(/^(?!.*hunter2).*WAREHOUSE_INPUT_TOPIC/)
})

test('a record that is not a request has no say in which partitioner the topic follows', async () => {
  await using driver = await job({ WAREHOUSE_KEYED: 'true' }, { partitions: 6 })
  const keys = Array.from({ length: 20 }, (_, at) => `WH-${at}`)
  for (const key of keys)
    await driver.sendBytes(topic(requests.name, { value: string(), partitioner: 'librdkafka' }), 'hello', { key })
  for (const key of keys)
    await driver.sendBytes(
      topic(requests.name, { value: string() }),
      JSON.stringify(order('A', 1, { location_id: key })),
      { key },
    )
  expect(await drain(driver)).toHaveLength(keys.length)
})

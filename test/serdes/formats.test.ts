import { fromJson, toJson } from '@bufbuild/protobuf'
import * as fc from 'fast-check'
import { topic } from 'millrace'
import { avro } from 'millrace/avro'
import { jsonSchema } from 'millrace/json-schema'
import { protobuf } from 'millrace/protobuf'
import { describe, expect, test } from 'vitest'
import { bytesOf, cases, decode, encode, messages, startRegistry } from './fixtures.ts'

const withPayload = (name, hex) => Buffer.concat([bytesOf(name).subarray(0, 5), Buffer.from(hex, 'hex')])

describe('Avro', () => {
  const { schema, value, hex } = cases.avro
  const defaults = { note: null, lines: [], state: 'NEW', weights: {}, at: 0 }

  test("writes Confluent's bytes under the schema that it registered, as values and as keys", async () => {
    const { registry, server } = await startRegistry({ register: false })
    expect(await encode('avro', avro(registry, schema), value)).toBe(hex)
    expect(await encode('avro', avro(registry, `\ufeff${JSON.stringify(schema, null, 2)}\r\n`), value)).toBe(hex)
    const { key } = topic('avro-key', { key: avro(registry, '"string"'), value: avro(registry, schema) })
    server.entries.push({ ...server.entries.find(({ subject }) => subject === 'avro-key-key'), schema: '"string"' })
    await key.prepareEncode(false)
    expect(key.encode('Huế')).toEqual(bytesOf('avro-key'))
  })

  test.each([
    ['avro', value],
    ['avro-older', { ...defaults, id: 'A', cents: 5 }],
    ['avro-newer', value],
    ['avro-referring', { ...defaults, ...cases['avro-referring'].value }],
  ])('reads %s as plain objects of its own schema', async (name, expected) => {
    const { registry } = await startRegistry()
    expect(await decode(avro(registry, schema), bytesOf(name))).toStrictEqual(expected)
  })

  test.each(['avro-least-long', 'avro-odd-long'])('%s is exact as a bigint, and refused as a number', async (name) => {
    const { registry } = await startRegistry()
    const { schema, value, hex } = cases[name]
    const exact = avro(registry, schema, { longs: 'bigint' })
    expect(await decode(exact, bytesOf(name))).toBe(BigInt(value))
    expect(await encode(name, exact, BigInt(value))).toBe(hex)
    await expect(decode(avro(registry, schema), bytesOf(name))).rejects.toThrow("longs: 'bigint'")
    await expect(encode(name, avro(registry, schema), Number(value))).rejects.toThrow(/long/)
  })

  test.each([
    [bytesOf('avro-incompatible'), 'INCOMPATIBLE_SCHEMA'],
    [bytesOf('json'), 'INCOMPATIBLE_SCHEMA'],
    [Buffer.from('000000ffff00', 'hex'), 'UNKNOWN_SCHEMA'],
    [Buffer.from('00ffffffff00', 'hex'), 'UNKNOWN_SCHEMA'],
    [Buffer.from('{"id":"A"}'), 'NO_SCHEMA_ID'],
  ])('blames the record for %s: %s', async (bytes, code) => {
    const { registry } = await startRegistry()
    await expect(decode(avro(registry, schema), bytes)).rejects.toMatchObject({ name: 'RecordError', code })
  })

  test('bytes alone go as they are', async () => {
    const { registry } = await startRegistry()
    expect(await decode(avro(registry, '"bytes"'), bytesOf('avro-bytes'))).toEqual(Buffer.of(1, 2))
    expect((await encode('bytes', avro(registry, '"bytes"'), Uint8Array.of(1, 2))).slice(10)).toBe(
      cases['avro-bytes'].hex.slice(10),
    )
  })

  test("a writer's namespace and defaults do not matter", async () => {
    const { registry, server } = await startRegistry()
    const fields = [{ name: 'id', type: ['string', 'long'], default: 1e30 }]
    const { id } = server.add('other', { schema: JSON.stringify({ type: 'record', name: 'other.Order', fields }) })
    const reader = { type: 'record', name: 'shop.Order', fields: [{ name: 'id', type: ['string', 'long'] }] }
    expect(await decode(avro(registry, reader), Buffer.of(0, 0, 0, id >> 8, id & 255, 0, 2, 65))).toEqual({ id: 'A' })
  })

  test('a line of JSON is fitted to the schema, and comes back the same', async () => {
    const { registry } = await startRegistry()
    const kinds = { count: ['null', 'long'], raw: ['null', 'bytes'], ratio: 'double', either: ['int', 'float'] }
    const fields = Object.entries(kinds).map(([name, type]) => ({ name, type }))
    const serde = avro(registry, { type: 'record', name: 'Mixed', fields }, { longs: 'bigint' })
    const line = '{"count":5,"raw":"hé","ratio":10000000000000000,"either":{"float":1.5}}'
    const written = await encode('mixed', serde, serde.asJson.parse(Buffer.from(line)))
    expect(serde.asJson.stringify(await decode(serde, Buffer.from(written, 'hex')))).toBe(line)
  })

  test('names the field that does not fit', async () => {
    const { registry } = await startRegistry()
    const wrong = { ...value, lines: [{ sku: 'tea', quantity: 'two' }] }
    await expect(encode('avro', avro(registry, schema), wrong)).rejects.toThrow(
      'lines.0.quantity: must be of Avro type "int"',
    )
    expect(() => avro(registry, { type: 'record' })).toThrow('avro(): the schema is not valid')
  })

  test('refuses a count of items that the bytes cannot hold, where it reads and where it skips', async () => {
    const { registry } = await startRegistry()
    const trillions = '8080808080808001'
    const serde = avro(registry, schema)
    await expect(decode(serde, withPayload('avro', `000000${trillions}`))).rejects.toThrow('more items')
    await expect(decode(serde, withPayload('avro-newer', `00${trillions}`))).rejects.toThrow('more items')
  })

  test('a damaged record is read or refused, and never hangs', async () => {
    const { registry } = await startRegistry()
    const serde = avro(registry, schema)
    const whole = bytesOf('avro-newer')
    await serde.prepareDecode(whole)
    const outcomes = (
      await fc.sample(fc.tuple(fc.nat(whole.length - 6), fc.uint8Array()), { numRuns: 3000, seed: 1 })
    ).map(([at, noise]) => {
      try {
        return typeof serde.decode(Buffer.concat([whole.subarray(0, 5 + at), noise, whole.subarray(6 + at)]))
      } catch {
        return 'refused'
      }
    })
    expect(new Set(outcomes)).toEqual(new Set(['object', 'refused']))
  })
})

describe('Protobuf', () => {
  const order = messages.getMessage('shop.Order')

  test.each(['protobuf', 'protobuf-second', 'protobuf-nested'])("reads and writes Confluent's %s", async (name) => {
    const { registry, server } = await startRegistry()
    const { message, value, hex } = cases[name]
    const type = messages.getMessage(message)
    expect(toJson(type, await decode(protobuf(registry, type), bytesOf(name)))).toEqual(value)

    const written = await encode(name, protobuf(registry, type), fromJson(type, value))
    expect(written.slice(10)).toBe(hex.slice(10))
    const registered = server.entries.find(({ id }) => id === Number.parseInt(written.slice(0, 10), 16))
    expect(registered.references).toMatchObject([{ name: 'money.proto', subject: 'money.proto' }])
    expect(toJson(type, await decode(protobuf(registry, type), Buffer.from(written, 'hex')))).toEqual(value)
  })

  test('reads a later version of its message, wherever that lies in its file, and no other message', async () => {
    const { registry } = await startRegistry()
    const serde = protobuf(registry, order)
    expect(toJson(order, await decode(serde, bytesOf('protobuf-later')))).toEqual({ id: 'A' })
    await expect(decode(serde, bytesOf('protobuf-second'))).rejects.toThrow(
      "The record's message is Refund, not Order.",
    )
    await expect(decode(serde, withPayload('protobuf', 'feffffff0f7e'))).rejects.toThrow('one that its schema lacks')
  })
})

describe('JSON Schema', () => {
  const { schema, value } = cases.json

  test("writes Confluent's header and JSON, and checks both ways", async () => {
    const { registry } = await startRegistry({ register: false })
    const serde = jsonSchema(registry, schema)
    const written = Buffer.from(await encode('json', serde, value), 'hex')
    expect(written.subarray(0, 5)).toEqual(bytesOf('json').subarray(0, 5))
    expect(JSON.parse(written.subarray(5))).toEqual(JSON.parse(bytesOf('json').subarray(5)))
    await expect(encode('json', serde, { id: 'A', cents: 0.5 })).rejects.toThrow('cents: must be integer')
    await expect(decode(serde, withPayload('json', '7b7d'))).rejects.toThrow("required property 'id'")
  })

  test('gives an older record its defaults, and needs no registry to read', async () => {
    const { registry, server } = await startRegistry()
    expect(await decode(jsonSchema(registry, schema), bytesOf('json-older'))).toEqual({ id: 'Huế', cents: 0 })
    expect(server.requests).toEqual([])
  })

  test('follows the draft that the schema names', async () => {
    const { registry } = await startRegistry()
    const pair = { $schema: 'https://json-schema.org/draft/2020-12/schema', prefixItems: [{ type: 'string' }] }
    await expect(encode('pairs', jsonSchema(registry, pair), [1])).rejects.toThrow('0: must be string')
    const old = { $schema: 'http://json-schema.org/draft-04/schema#', type: 'string' }
    await expect(encode('old', jsonSchema(registry, old), 1)).rejects.toThrow('value: must be string')
  })
})

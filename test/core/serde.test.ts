import { expect, test } from 'vitest'
import { z } from 'zod'
import { MAX_DEPTH, MAX_VALUE_BYTES } from '../../core/limits.ts'
import { bytes, json, string } from '../../core/serde.ts'

const refusal = (code: string) => expect.objectContaining({ name: 'RecordError', code })
const parse = (text: string) => json().decode(Buffer.from(text))

test('a byte order mark is skipped before JSON, and kept in a string', () => {
  expect(parse('\ufeff{"a":1}')).toEqual({ a: 1 })
  expect(string().decode(Buffer.from('\ufeffa'))).toBe('\ufeffa')
})

test.each(['22ff22', '22c322', '22eda08022', '22c0af22'])('the bytes %s are refused as not UTF-8', (hex) => {
  for (const serde of [json(), string()])
    expect(() => serde.decode(Buffer.from(hex, 'hex'))).toThrow(refusal('NOT_UTF8'))
})

test.each(['', '{', '{"a":1}x', 'NaN'])('%j is refused as not JSON', (text) => {
  expect(() => parse(text)).toThrow(refusal('NOT_JSON'))
})

test.each([[undefined], [() => {}], [{ total: 1n }]])('%o cannot be written as JSON', (value) => {
  expect(() => json().encode(value)).toThrow(refusal('NOT_JSON'))
})

test.each([
  ['[', ']'],
  ['{"a":', '}'],
  ['["\\\\",', ']'],
  ['["]",', ']'],
])('JSON that nests with %s is read up to the limit and no further', (open, close) => {
  const nested = (levels: number) => `${open.repeat(levels)}1${close.repeat(levels)}`
  expect(JSON.stringify(parse(nested(MAX_DEPTH)))).toBe(nested(MAX_DEPTH))
  expect(() => parse(nested(MAX_DEPTH + 1))).toThrow(refusal('VALUE_TOO_DEEP'))
})

test('very deep JSON is refused before it is parsed or reaches the schema', () => {
  const deep = Buffer.alloc(MAX_VALUE_BYTES, '[')
  expect(() => json(z.json()).decode(deep)).toThrow('The JSON is nested more than 100 levels deep.')
})

test('brackets side by side or in strings are not nesting', () => {
  const value = [Array.from({ length: 500 }, () => ({ a: [] })), `"${'['.repeat(500)}`]
  expect(parse(JSON.stringify(value))).toEqual(value)
})

test('a schema converts what is read, and its refusal names the first fields', () => {
  const serde = json(z.object({ items: z.array(z.number().transform(String)) }))
  expect(serde.decode(Buffer.from('{"items":[1]}'))).toEqual({ items: ['1'] })
  const decodeBad = () => serde.decode(Buffer.from(JSON.stringify({ items: [...'abcdefg'] })))
  expect(decodeBad).toThrow(refusal('INVALID_VALUE'))
  expect(decodeBad).toThrow(/^items\.0: .*items\.4: [^;]*; and 2 more$/)
})

test('an asynchronous schema is refused', () => {
  const serde = json(z.number().refine(async () => true))
  expect(() => serde.decode(Buffer.from('1'))).toThrow(
    expect.objectContaining({ name: 'RecordError', code: 'SCHEMA_THREW' }),
  )
})

test('bytes are copied out of the buffer they arrived in', () => {
  const wire = Buffer.of(1, 2)
  const value = bytes().decode(wire)
  wire.fill(0)
  expect(value).toEqual(Uint8Array.of(1, 2))
})

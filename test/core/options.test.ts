import { expect, test } from 'vitest'
import { z } from 'zod'
import { checkOptions, identifier } from '../../core/options.ts'
import { json } from '../../core/serde.ts'
import { topic } from '../../core/topic.ts'
import { duration, durationOption, retentionOption, sizeOption, toMs } from '../../core/units.ts'

test('durations and sizes are read in their units', () => {
  expect((['1ms', '1.5s', '5m', '2h', '90d'] as const).map(toMs)).toEqual([1, 1500, 300_000, 7_200_000, 7_776_000_000])
  expect(['64KiB', '1.5MiB', '2GiB'].map((text) => sizeOption('64KiB').parse(text))).toEqual([
    65_536,
    1_572_864,
    2 ** 31,
  ])
  expect(['forever', '1s'].map((text) => retentionOption.parse(text))).toEqual([Number.POSITIVE_INFINITY, 1000])
})

test.each(
  [
    '',
    '5',
    '0s',
    '0.4ms',
    '-1s',
    '5M',
    '5 m',
    '1e3s',
    '36501d',
    '1constructor',
    'forever',
    5,
    ['5m'],
    Object.create(null),
  ].map((each) => [each]),
)('%j is not a duration', (text) => {
  expect(() => checkOptions('Test', durationOption, text)).toThrow('must be a duration from 1ms to 36500d')
})

test.each(['63KiB', '1MB', '1mib', '1048576'])('%j is not a size of at least 64KiB', (text) => {
  expect(() => checkOptions('Test', sizeOption('64KiB'), text)).toThrow('must be a size of at least 64KiB')
})

test('a bad duration from outside is reported under its name', () => {
  expect(duration('5m', 'IDLE')).toBe('5m')
  expect(() => duration('soon', 'IDLE')).toThrow("IDLE is 'soon': must be a duration")
})

test('an option error names every problem', () => {
  const schema = z.strictObject({ name: identifier, kafka: z.object({ idle: durationOption }), size: z.number() })
  const check = () => checkOptions('app()', schema, { name: 'a.b', kafka: { idle: 5 }, extra: 1 })
  expect(check).toThrow(expect.objectContaining({ name: 'ConfigError', code: 'BAD_OPTION' }))
  expect(check).toThrow(/^app\(\): name is 'a\.b': .*; kafka\.idle is 5: .*; size is missing: .*"extra"/)
})

test.each([
  { password: 'hunter2' },
  { mysql: 'hunter2' },
  { kafka: 'hunter2' },
  { kafka: { sasl: { mechanism: 'hunter2' } } },
  { kafka: { tls: { key: 'hunter2' } } },
  { name: 'mysql://root:hunter2@localhost/db' },
  { name: 'mysql://localhost/db?password=hunter2' },
  { name: new URL('mysql://root:hunter2@localhost/db') },
  { name: ['hunter2'] },
])('an option error hides the secret in %j', (options) => {
  const refusing = (value: unknown): z.ZodType =>
    Object.getPrototypeOf(value) === Object.prototype
      ? z.object(Object.fromEntries(Object.entries(value as object).map(([name, each]) => [name, refusing(each)])))
      : z.number()
  expect(() => checkOptions('app()', refusing(options), options)).toThrow(
    expect.objectContaining({ code: 'BAD_OPTION', message: expect.not.stringContaining('hunter2') }),
  )
})

test('a topic checks its name and serdes, and has defaults', () => {
  expect(topic('orders.v1', { value: json() })).toMatchObject({ name: 'orders.v1', compression: 'zstd' })
  expect(() => topic('my orders', { value: json() })).toThrow("name is 'my orders'")
  expect(() => topic('orders', { value: json as never })).toThrow('must be a serde')
})

import { bigLong, double, integer, integerKey, long, longKey, uuid } from 'millrace'
import { expect, test } from 'vitest'
import recorded from './recorded/recorded.json' with { type: 'json' }

const FORMS = {
  Long: [
    [bigLong(), BigInt],
    [longKey(), String],
  ],
  Integer: [
    [integer(), Number],
    [integerKey(), String],
  ],
  Double: [[double(), Number]],
  UUID: [[uuid(), String]],
}

test.each(recorded.java.map((line) => line.split(' ')))('%s %s has the bytes that Java gives it', (type, text, hex) => {
  const asNumber = type === 'Long' && Number.isSafeInteger(Number(text)) ? [[long(), Number]] : []
  for (const [serde, parse] of [...FORMS[type], ...asNumber]) {
    expect(Buffer.from(serde.encode(parse(text))).toString('hex')).toBe(hex)
    expect(serde.decode(Buffer.from(`ff${hex}`, 'hex').subarray(1))).toBe(parse(text))
  }
})

test.each([
  [() => long().decode(bigLong().encode(2n ** 53n)), 'Use bigLong()'],
  [() => long().decode(Buffer.from('42')), 'has 8 bytes, not 2'],
  [() => long().encode(1.5), '1.5 is not a Java Long'],
  [() => bigLong().encode(2n ** 63n), 'is not a Java Long'],
  [() => integer().encode(2 ** 31), 'is not a Java Integer'],
  [() => double().encode('1'), "'1' is not a Java Double"],
  [() => longKey().encode('007'), 'plain digits'],
  [() => integerKey().encode('-0'), 'plain digits'],
  [() => uuid().decode(Buffer.from('1-2-3-4-5')), 'is not a UUID'],
])('what would be rounded or confused is refused (%#)', (work, message) => {
  expect(work).toThrow(message)
})

import { expect, test } from 'vitest'
import { toTime } from '../../core/time.ts'

const TEN = Date.UTC(2027, 0, 2, 10)

test.each([
  '2027-01-02T10:00:00Z',
  '2027-01-02t10:00z',
  ' 2027-01-02 10:00:00 ',
  '2027-01-02 10:00:00 UTC',
  '2027-01-02T10:00:00,000999Z',
  '2027-01-02T15:30:00+05:30',
  '2027-01-02 05:00:00 -0500',
  '2027-01-02 11:00:00+01',
  '2027/1/2 10:00',
  '20270102T100000Z',
  '2027-01-02 3:30 PM +05:30',
  'Sat, 02 Jan 2027 10:00:00 GMT',
  'January 2, 2027, 10:00\u202fAM',
  'Sat Jan 02 2027 11:00:00 GMT+0100 (Central European Standard Time)',
  '2027-01-02T11:00+01:00[Europe/Paris]',
  '2027-01-02 11:00:00 +0100 CET',
  TEN,
  TEN / 1000,
  TEN * 1000,
  TEN * 1e6,
  String(TEN),
  String(TEN / 1000),
])('%j is ten o’clock UTC', (given) => {
  expect(toTime(given)).toBe(TEN)
})

test('a date alone is midnight, and a small number is milliseconds', () => {
  expect([toTime('2027-01-02'), toTime(0), toTime(1500)]).toEqual([Date.UTC(2027, 0, 2), 0, 1500])
})

test.each([TEN, Date.UTC(2004, 5), Date.UTC(2038, 5)])('no unit loses a millisecond after %d', (start) => {
  const times = Array.from({ length: 1000 }, (_, ms) => start + ms)
  expect(times.map((time) => toTime(time / 1000))).toEqual(times)
  expect(times.map((time) => toTime(`${time}000000`))).toEqual(times)
})

test.each([
  '',
  '01/02/2027',
  '2027-02-30',
  '2027-01-02T25:00',
  '2027-01-02 10:00 CET',
  '2027-01-02 13:00 PM',
  '30 Feb 2027',
  '2 Foo 2027',
  '2027-01-02T10:00[Europe/Paris]',
  '20270102',
  '202701021000',
  202701021000,
  '20270102100000',
  '1969-12-31',
  '2200-01-01',
  -1,
  Number.NaN,
  null,
  true,
  {},
])('%j is no time', (given) => {
  expect(toTime(given)).toBeUndefined()
})

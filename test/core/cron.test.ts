import { getTasks } from 'node-cron'
import { expect, test } from 'vitest'
import { cronOption, cronTimes, timeZoneOption } from '../../core/cron.ts'

// `cronTimes` uses a private field of node-cron. These cases fail if an upgrade moves it or changes what it does.
test.each([
  ['strictly after a matching time', '0 3 * * *', 'UTC', ['2027-01-01T03:00', '2027-01-02T03:00']],
  ['from a fraction of a second', '* * * * * *', 'UTC', ['2027-01-01T00:00:00.999', '2027-01-01T00:00:01']],
  ['from long before the host clock', '0 9 * * 1', 'Asia/Kathmandu', ['1990-01-02T00:00', '1990-01-08T03:15']],
  ['on leap days', '0 0 29 2 *', 'UTC', ['2027-01-01T00:00', '2028-02-29T00:00', '2032-02-29T00:00']],
  ['when both the day and the weekday match', '0 0 13 * 5', 'UTC', ['2027-01-01T00:00', '2027-08-13T00:00']],
  ['at the same local time in summer', '0 9 * * *', 'Europe/Berlin', ['2027-03-27T08:00', '2027-03-28T07:00']],
  ['not at a skipped time', '30 2 * * *', 'Europe/Berlin', ['2027-03-27T01:30', '2027-03-29T00:30']],
  ['not at a skipped time, west of UTC', '30 2 * * *', 'America/New_York', ['2027-03-13T07:30', '2027-03-15T06:30']],
  [
    'evenly across a gap',
    '*/30 * * * *',
    'Europe/Berlin',
    ['2027-03-28T00:30', '2027-03-28T01:00', '2027-03-28T01:30'],
  ],
  [
    'once at a repeated time',
    '30 2 * * *',
    'Europe/Berlin',
    ['2027-10-30T00:30', '2027-10-31T00:30', '2027-11-01T01:30'],
  ],
  ['not again from inside the repeat', '30 1 * * *', 'America/New_York', ['2027-11-07T06:10', '2027-11-08T06:30']],
  ['not in the second pass of an hour', '*/30 * * * *', 'Europe/Berlin', ['2027-10-31T00:30', '2027-10-31T02:00']],
])('a schedule fires %s', (_, expression, timeZone, utcTimes) => {
  const times = utcTimes.map((time) => Date.parse(`${time}Z`))
  expect(times.slice(0, -1).map(cronTimes(expression, timeZone))).toEqual(times.slice(1))
})

test('working out times leaves no task behind in node-cron', () => {
  cronTimes('* * * * *', 'UTC')
  expect(getTasks().size).toBe(0)
})

test('expressions and time zones are checked', () => {
  const expressions = ['0 3 * * *', '', 'daily', '60 * * * *', '0 0 31 2 *']
  expect(expressions.filter((each) => cronOption.safeParse(each).success)).toEqual(['0 3 * * *'])
  expect(['Asia/Tokyo', '', 'Mars/Base'].filter((each) => timeZoneOption.safeParse(each).success)).toEqual([
    'Asia/Tokyo',
  ])
})

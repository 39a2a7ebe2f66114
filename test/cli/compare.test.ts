import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { afterAll, expect, test } from 'vitest'
import { parseWindows } from '../../cli/comparison.ts'
import { order } from '../warehouse/fixtures.ts'
import { millrace, WAREHOUSE } from './millrace.ts'

const folder = mkdtempSync(join(tmpdir(), 'millrace-compare-'))
const file = join(folder, 'requests.ndjson')
writeFileSync(
  file,
  [0, 2, 4, 20]
    .map((minute) => JSON.stringify({ ...order(`A${minute}`), at: Date.UTC(2030, 0, 1, 0, minute) }))
    .join('\n'),
)
afterAll(() => rmSync(folder, { recursive: true }))
const compare = (...args) => millrace(['replay', WAREHOUSE, file, '--time', 'at', ...args])

test('each setting gives its batches and its waits', () => {
  expect(JSON.parse(compare('--json', '--compare', 'idle=1m,5m,20m').stdout)).toMatchObject([
    { idle: '5m', current: true, items: 4, batches: 2, meanWaitMs: 390_000, maxWaitMs: 540_000 },
    { idle: '1m', current: false, items: 4, batches: 4, meanWaitMs: 60_000, p95WaitMs: 60_000 },
    { idle: '20m', items: 4, batches: 1, maxWaitMs: 1_800_000 },
  ])
})

test('the table and the chart have a row for each', () => {
  const { stdout } = compare('--compare', 'idle=1m')
  expect(stdout).toMatch(/^\* +5m +30m +500 +4 +2 +50.0% +6m 30s +9m +9m$/m)
  expect(stdout).toMatch(/^\* +5m +30m +500 +█{12}·{12} +█{24}$/m)
})

test('settings may be typed with spaces and other spellings', () => {
  expect(parseWindows(['idle', '=', '1m,', '5m', 'MAX-WAIT=1h,'])).toEqual([
    { idle: '1m', maxWait: '1h' },
    { idle: '5m', maxWait: '1h' },
  ])
})

test.each([
  ['idle=5', /idle is '5': must be a duration/],
  ['gap=1m', /takes idle, maxWait, maxSize/],
  ['idle=1m idle=2m', /twice/],
  ['maxSize=1e3', /whole numbers/],
  [`idle=${'1m,'.repeat(8)}2m maxSize=${'1,'.repeat(8)}2`, /at most 64/],
])('%s is refused', (text, message) => {
  expect(() => parseWindows([text])).toThrow(message)
})

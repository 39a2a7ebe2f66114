import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { gzipSync } from 'node:zlib'
import { expect, onTestFinished, test } from 'vitest'
import { order } from '../warehouse/fixtures.ts'
import { millrace, type Outcome, WAREHOUSE } from './millrace.ts'

const TWO_TOPICS = 'test/cli/two-topics.ts'
const at = (minute: number): string => new Date(Date.UTC(2027, 0, 2, 10, minute)).toISOString()
const line = (id: string, created_at: unknown): string => `${JSON.stringify({ ...order(id), created_at })}\n`
const SAMPLE = line('A', at(0)) + line('Hà', at(1))

function replay(input: string | Buffer, env?: NodeJS.ProcessEnv): Outcome {
  return millrace(['replay', WAREHOUSE, '-', '--time', 'created_at'], input, env)
}

function printed({ stdout }: Outcome): unknown[] {
  return stdout.split('\n').flatMap((text) => (text ? JSON.parse(text) : []))
}

const SAMPLE_OUTPUT = [
  {
    topic: 'transfer-batches',
    key: 'WH-42',
    value: {
      batch_id: expect.any(String),
      location_id: 'WH-42',
      order_ids: ['A', 'Hà'],
      items: [{ sku: 'S1', quantity: 2 }],
      flushed_at: at(6),
      reason: 'idle',
    },
  },
]

test('a file gives a line per output and a summary, the same as standard input does', () => {
  const folder = mkdtempSync(join(tmpdir(), 'millrace-'))
  onTestFinished(() => rmSync(folder, { recursive: true }))
  const file = join(folder, 'my requests.ndjson')
  writeFileSync(file, SAMPLE + SAMPLE)
  const outcome = millrace(['replay', WAREHOUSE, file, '--time', 'created_at'])
  expect([outcome.status, printed(outcome)]).toEqual([0, SAMPLE_OUTPUT])
  expect(outcome.stderr).toContain('Records read: 4\nWritten to transfer-batches: 1\nDropped: 2 (duplicate: 2)\n')
  expect(replay(SAMPLE + SAMPLE).stdout).toBe(outcome.stdout)
})

test.each(['false', 'true'])('records come before deadlines, and max-wait wins a tie (keyed: %s)', (keyed) => {
  const input = [0, 5, 10, 16].map((minute) => line(`A${minute}`, at(minute))).join('')
  expect(printed(replay(input, { WAREHOUSE_MAX_WAIT: '15m', WAREHOUSE_KEYED: keyed }))).toMatchObject([
    { value: { order_ids: ['A0', 'A5', 'A10'], reason: 'max-wait', flushed_at: at(15) } },
    { value: { order_ids: ['A16'], reason: 'idle', flushed_at: at(21) } },
  ])
})

test('the clock never runs backwards', () => {
  const outcome = replay(line('A', at(20)) + line('B', at(0)))
  expect(printed(outcome)).toMatchObject([{ value: { order_ids: ['A', 'B'], flushed_at: at(25) } }])
})

test('a line with no readable time is dead-lettered, and named by its number', () => {
  const outcome = replay(`${line('X', undefined)}\n${SAMPLE}${line('Y', '02/01/2027 10:00')}`)
  expect(printed(outcome)).toMatchObject([
    { topic: 'transfer-dead-letters', value: { order_id: 'X' }, headers: { 'millrace-code': 'NO_TIME' } },
    { topic: 'transfer-dead-letters', value: { order_id: 'Y' } },
    ...SAMPLE_OUTPUT,
  ])
  expect(outcome.stderr).toMatch(/line 1: created_at: is missing\n.*line 5: created_at: must be an ISO 8601 time/)
})

test.each([
  ['CRLF and blank lines', `\r\n${SAMPLE.replaceAll('\n', '\r\n \r\n')}`],
  ['CR, and no last line end', SAMPLE.trim().replaceAll('\n', '\r')],
  ['a byte order mark', `\ufeff${SAMPLE}`],
  ['UTF-16', Buffer.from(`\ufeff${SAMPLE}`, 'utf16le')],
  ['gzip', gzipSync(SAMPLE)],
  ['other spellings of the time', line('A', '2027-01-02 11:00:00+01') + line('Hà', Date.parse(at(1)) / 1000)],
])('input with %s is read alike', (_, input) => {
  expect(printed(replay(input, { TZ: 'Asia/Tokyo' }))).toEqual(SAMPLE_OUTPUT)
})

test('lines that are not UTF-8 JSON are dead-lettered, and the rest go on', () => {
  const strays = ['```json\n', '// export\n', line('X', at(0)).replace('\n', ',\n'), line('é', at(0))].join('')
  const outcome = replay(Buffer.concat([Buffer.from(strays, 'latin1'), Buffer.from(SAMPLE)]))
  expect(printed(outcome).slice(4)).toEqual(SAMPLE_OUTPUT)
  expect(outcome.stderr).toContain('Dead letters: 4 (NOT_JSON: 3, NOT_UTF8: 1)')
})

test('empty input prints only the summary', () => {
  expect(replay('')).toMatchObject({ status: 0, stdout: '', stderr: expect.stringContaining('Records read: 0') })
})

test.each([
  ['a JSON array', JSON.stringify([order('A')], null, 2), /JSON array.*jq -c/],
  ['a gzip file that was cut short', gzipSync(SAMPLE).subarray(0, 40), /Cannot read standard input: unexpected end/],
])('%s is refused with the cause', (_, input, cause) => {
  expect(replay(input)).toMatchObject({ status: 1, stdout: '', stderr: expect.stringMatching(cause) })
})

test("a record's control characters do not reach the terminal", () => {
  const { stdout, stderr } = replay('\u001b[2J\u009b\n')
  expect(stdout + stderr).toContain('\\u001b[2J\\u009b')
  expect(stdout + stderr).not.toMatch(/[^\P{Cc}\n]/u)
})

test('--topic picks the source, and text stays text', () => {
  expect(millrace(['replay', TWO_TOPICS, '-']).stderr).toMatch(/--topic.*events, lines/)
  const outcome = millrace(['replay', TWO_TOPICS, '-', '--topic', 'lines'], '42\n')
  expect(printed(outcome)).toEqual([{ topic: 'texts', key: null, value: '42' }])
})

test('--key and --time reach nested fields, and a numeric key keeps every digit', () => {
  const input = ['"a"', '7', '9007199254740993', '9007199254740992'].map((id) => `{"meta":{"id":${id},"at":5}}\n`)
  const options = ['--topic', 'events', '--key', 'meta.id', '--time', 'meta.at']
  expect(printed(millrace(['replay', TWO_TOPICS, '-', ...options], input.join('')))).toMatchObject(
    ['a', '7', '9007199254740993', '9007199254740992'].map((key) => ({ topic: 'copies', key })),
  )
})

test('lines of different topics come in the order in which they were emitted', () => {
  const edit = `${JSON.stringify({ ...order('A', 2), created_at: at(10) })}\n`
  const topics = printed(replay(`${line('A', at(0))}${edit}not json\n${line('B', at(11))}`)).map(({ topic }) => topic)
  expect(topics).toEqual(['transfer-batches', 'transfer-amendments', 'transfer-dead-letters', 'transfer-batches'])
})

import { spawnSync } from 'node:child_process'
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { runCase } from './run-case.ts'

const window = { type: 'tumbling', sizeMs: 10, graceMs: 5 }
const send = [14, 9, 15, 9].map((ts) => ({ key: 7, value: 'x', ts }))
const good = {
  id: 'good',
  operation: { kind: 'windowed-aggregate', window, aggregate: { fn: 'count' } },
  steps: [{ send, expectFinal: [{ key: 7, window: { start: 0, end: 10 }, value: 1, ts: 9 }] }],
  expectState: [{ key: 7, value: 2 }],
  expectDropped: 1,
}

test.each([
  ['Step 1, expectFinal', { steps: [{ send, expectFinal: [] }] }],
  ['Step 1, expectUpdates', { steps: [{ send: send.slice(0, 1), expectUpdates: [{ value: 1, ts: 15 }] }] }],
  ['expectState', { expectState: [] }],
  ['expectDropped', { expectDropped: 0 }],
  ['cannot be run', { operation: { kind: 'cogroup' } }],
  ['cannot be run', { expectMetrics: {} }],
  ['has no expectPunctuations', { steps: [{ send, expectPunctuations: [] }] }],
  ['expects nothing', { steps: [{ send }], expectState: undefined, expectDropped: undefined }],
])('a case fails with "%s"', async (message, change) => {
  await expect(runCase({ ...good, ...change })).rejects.toThrow(message)
})

test('the command ends with its counts, and fails if any case does', () => {
  const folder = mkdtempSync(join(tmpdir(), 'millrace-cases-'))
  onTestFinished(() => rmSync(folder, { recursive: true }))
  function run(cases) {
    writeFileSync(join(folder, 'cases.json'), `\ufeff${JSON.stringify({ cases })}\r\n`)
    const { status, stdout } = spawnSync(
      'scripts/with-node',
      ['test/conformance/main.ts', join(folder, 'cases.json')],
      { encoding: 'utf8' },
    )
    return [status, stdout.trim().split('\n').at(-1)]
  }
  expect(run([good])).toEqual([0, '1 passed, 0 failed'])
  expect(run([null, good])).toEqual([1, '1 passed, 1 failed'])
})

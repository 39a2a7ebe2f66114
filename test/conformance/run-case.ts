import assert from 'node:assert/strict'
import { testDriver } from 'millrace/testing'
import { checkOptions } from '../../core/options.ts'
import { testCase } from './case-format.ts'
import { caseTopology, TOPICS } from './case-topology.ts'

/** The topic that each expectation is about. */
const EXPECTATIONS = {
  expect: 'updates',
  expectUpdates: 'updates',
  expectFinal: 'final',
  expectPunctuations: 'punctuations',
}

const inWindow = ({ start, end, value }) => ({ window: { start, end }, value })

/** Only the fields that an expected result gives count. */
function compare(what: string, actual: unknown[], expected: unknown[]) {
  const cut = actual.map((each, at) =>
    typeof expected[at] === 'object'
      ? Object.fromEntries(Object.keys(expected[at]).map((name) => [name, each[name]]))
      : each,
  )
  assert.deepEqual(cut, expected, `${what}: expected ${JSON.stringify(expected)}, got ${JSON.stringify(actual)}`)
}

function readOutput(driver, name: string, windowed: boolean) {
  if (name === 'punctuations') return driver.read(TOPICS[name])
  return driver
    .readRecords(TOPICS[name])
    .map(({ key, value, timestamp }) => ({ key, ...(windowed ? inWindow(value) : { value }), ts: timestamp }))
}

async function readState(driver, state, windowed: boolean) {
  const rows = await Array.fromAsync(driver.admin.export(state))
  const windows = windowed ? await Array.fromAsync(driver.admin.windows(state)) : []
  return rows.map(({ key, value, timestamp }, at) => ({
    key,
    value,
    ...(windowed && inWindow(windows[at])),
    ts: timestamp,
  }))
}

/** The driver's clock stops at each deadline, where that of Kafka Streams' driver jumps. So the app is down meanwhile. */
async function jump(driver, ms: number) {
  if (ms === 0) return
  await driver.crash({ downFor: `${ms}ms` })
  await driver.advance(`${ms}ms`)
}

const byKeyAndWindow = (a, b) =>
  String(a.key).localeCompare(String(b.key)) || (a.window?.end ?? 0) - (b.window?.end ?? 0)

/** Throws if the case fails, or cannot be run. */
export async function runCase(given: unknown) {
  const { operation, steps, expectState, expectDropped } = checkOptions('It cannot be run', testCase, given)
  const { job, state } = caseTopology(operation)
  const windowed = 'window' in operation
  const written = job.stages
    .flatMap(({ sinks }) => sinks.map(({ topic }) => topic.name))
    .filter((name) => name !== 'late')
  const asserts = steps.some((step) => Object.keys(EXPECTATIONS).some((field) => field in step))
  assert.ok(asserts || expectState || expectDropped !== undefined, 'It cannot be run: it expects nothing')

  const driver = await testDriver(job, {
    partitions: 1,
    now: operation.clock === 'wall' ? (operation.startMs ?? 0) : undefined,
  })
  try {
    for (const [at, step] of steps.entries()) {
      for (const { input, key, value, ts } of step.send ?? [])
        await driver.send(TOPICS[input], value, { key, timestamp: ts })
      await jump(driver, step.advanceWallClockMs ?? 0)
      const outputs = new Map(written.map((name) => [name, readOutput(driver, name, windowed)]))
      for (const [field, name] of Object.entries(EXPECTATIONS)) {
        if (!step[field]) continue
        assert.ok(outputs.has(name), `It cannot be run: ${operation.kind} has no ${field}`)
        compare(`Step ${at + 1}, ${field}`, outputs.get(name), step[field])
      }
    }

    const letters = await driver.deadLetters()
    assert.deepEqual(
      letters.filter(({ code }) => code !== 'NULL_KEY').map(({ error }) => error),
      [],
    )
    if (expectState) {
      compare(
        'expectState',
        (await readState(driver, state, windowed)).sort(byKeyAndWindow),
        expectState.toSorted(byKeyAndWindow),
      )
    }
    // What Kafka Streams drops for having no key is a dead letter here.
    const dropped =
      letters.length + (driver.dropped()['null-value'] ?? 0) + (windowed ? driver.read(TOPICS.late).length : 0)
    if (expectDropped !== undefined) compare('expectDropped', [dropped], [expectDropped])
  } finally {
    await driver[Symbol.asyncDispose]()
  }
}

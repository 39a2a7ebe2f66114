import { json, store, topic, topology } from 'millrace'
import { testDriver } from 'millrace/testing'
import { OPERATORS } from './operators.ts'

/** Global joins see another task's progress, and the other two need topics of their own. */
export const MIXABLE = Object.keys(OPERATORS).filter((name) => !/global|route|extractor/.test(name))

/** Several operators side by side. Both sides come on one topic, as `{ side, value }`, so that their order is fixed. */
export function mixedJob(operators: string[], sizes, names = { input: 'input', output: 'output' }) {
  const input = topic(names.input, { value: json() })
  const output = topic(names.output, { value: json() })
  const job = topology('job', (builder) => {
    // What a held key would park depends on which replies are on their way.
    const all = builder.stream(input, { onError: 'dead-letter' }).filter((_, key) => key !== null)
    const stream = (wanted) => all.filter(({ side }) => side === (wanted ?? side)).mapValues(({ value }) => value)
    for (const name of operators) {
      OPERATORS[name]({
        sizes,
        name,
        stream,
        both: () => stream(),
        table: (side) => stream(side).toTable(store(`${name}-of-${side}`)),
        emit: (records, which = 'first') =>
          records.mapValues((value, key, { timestamp }) => [`${name} ${which}`, key, value, timestamp]).to(output),
      })
    }
  })
  return { job, input, output }
}

/** By operator. A foreign-key join may skip or repeat results on the way, so only its last ones count. */
export function outcomeOf(results) {
  const settled = (some) =>
    Object.fromEntries([...new Map(some.map(([, key, value]) => [key, value]))].filter(([, value]) => value !== null))
  return Object.fromEntries(
    [...Map.groupBy(results, ([label]) => label)]
      .map(([label, some]) => [label, label.startsWith('foreign-key') ? settled(some) : some])
      .filter(([, outcome]) => Object.keys(outcome).length > 0),
  )
}

/** What the test driver gives, one record at a time and with no fault. */
export async function undisturbedOutcome({ job, input, output }, records) {
  const driver = await testDriver(job, { partitions: 1 })
  for (const { side, key, value, ts } of records) await driver.send(input, { side, value }, { key, timestamp: ts })
  const results = driver.read(output)
  await driver[Symbol.asyncDispose]()
  return outcomeOf(results)
}

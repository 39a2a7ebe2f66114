import { header, store, string, topic, topology } from 'millrace'
import { testDriver } from 'millrace/testing'
import { OPERATORS } from './operators.ts'

const TOPICS = Object.fromEntries(
  ['left', 'right', 'first', 'second'].map((name) => [
    name,
    topic(name, { value: string(), tombstones: true, compression: 'none' }),
  ]),
)
const STATE = 'state'

function topologyOf({ operator, sizes }) {
  const asText = (records) => records.mapValues((value) => (value === null ? null : String(value)))
  return topology('history', (builder) =>
    OPERATORS[operator]({
      sizes,
      name: STATE,
      stream: (side) => builder.stream(TOPICS[side]),
      both: (options) => builder.stream([TOPICS.left, TOPICS.right], options),
      table: (side) => builder.table(TOPICS[side], store(side)),
      global: () => builder.globalTable(TOPICS.right, store('right')),
      emit: (records, output = 'first') => asText(records).to(TOPICS[output]),
      route: (records, choose) => records.route([TOPICS.first, TOPICS.second], choose),
    }),
  )
}

/** For each record, what it caused. For time windows, the last step is a range query of key `a`. */
export async function runHistory(history) {
  const job = topologyOf(history)
  const named = (part) =>
    job.stages.flatMap((stage) => stage[part].filter(({ internal }) => !internal).map(({ topic }) => topic.name))
  const [inputs, outputs] = [named('sources'), named('sinks').sort()]
  const driver = await testDriver(job, { partitions: 1 })
  const steps = []
  for (const [serial, { side, key, value, ts }] of history.records.entries()) {
    if (inputs.includes(side))
      await driver.send(TOPICS[side], value, { key, timestamp: ts, headers: [['serial', String(serial)]] })
    steps.push(
      outputs.flatMap((output) =>
        driver.readRecords(TOPICS[output]).map((record) => ({
          output,
          key: record.key,
          value: record.value,
          ts: record.timestamp,
          serial: header(record.headers, 'serial') ?? null,
        })),
      ),
    )
  }
  if (['tumbling', 'hopping', 'sliding'].includes(history.operator)) {
    const [from, to] = [history.records[3].ts, history.records[9].ts].sort((a, b) => a - b)
    const windows = await Array.fromAsync(driver.admin.windows(windowStoreOf(job), { key: 'a', from, to }))
    steps.push(windows.map(({ start, value }) => ({ output: 'query', key: 'a', value, ts: start, serial: null })))
  }
  const faults = (await driver.deadLetters()).filter(({ code }) => code !== 'NULL_KEY')
  await driver[Symbol.asyncDispose]()
  if (faults.length > 0) throw new Error(`${history.operator}, seed ${history.seed}: ${faults[0].error}`)
  return steps
}

function windowStoreOf({ stages }) {
  return stages[0].stores.find(({ name }) => name === STATE)
}

import { json, topic, topology } from 'millrace'
import { testDriver } from 'millrace/testing'

export const [left, right, output, late] = ['left', 'right', 'output', 'late'].map((name) =>
  topic(name, { value: json(), tombstones: true }),
)

/** The driver has `at(topic, key, value, timestamp)`, and `results()`, which reads the output as `[key, value]`. */
export async function drive(define, options = { partitions: 1 }) {
  const driver = await testDriver(topology('job', define), options)
  return Object.assign(driver, {
    at: (to, key, value, timestamp?) => driver.send(to, value, { key, timestamp }),
    results: () => driver.readRecords(output).map(({ key, value }) => [key, value]),
  })
}

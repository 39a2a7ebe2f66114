// Each function takes out one difference that docs/kafka-streams.md lists, from both sides' results.

const eachStep = (change) => (steps) => steps.map(change)
const eachResult = (change) => eachStep((results) => results.map(change))
const order = (a, b) => (a < b ? -1 : Number(a > b))

/**
 * A result that has waited has its own record's headers, or none, and not those of the record that let it go. A
 * session's update has its record's, where Kafka Streams gives none.
 */
const withoutHeaders = (waited) => eachResult((result) => (waited(result) ? { ...result, serial: null } : result))
const finalsWithoutHeaders = withoutHeaders(({ output }) => output === 'second')

/** One record updates sliding windows in order of start, and each once. */
const updatesInAnyOrder = eachStep((results) => {
  const updates = results.filter(({ output }) => output === 'first').map((each) => JSON.stringify(each))
  return [...[...new Set(updates)].sort(), ...results.filter(({ output }) => output !== 'first')]
})

/** Sessions with one end close in order of key, and not of start. */
const finalsByEndAndKey = eachStep((results) => {
  const finals = results.filter(({ output }) => output === 'second').sort((a, b) => a.ts - b.ts || order(a.key, b.key))
  return [...results.filter(({ output }) => output !== 'second'), ...finals]
})

/** A foreign-key join deletes only what has a result, and a change with no foreign key keeps its own timestamp. */
function withoutIdleTombstones(steps) {
  const present = new Set()
  return steps.map((results) =>
    results
      .filter(({ key, value }) => (value === null ? present.delete(key) : present.add(key)))
      .map((result) => (result.value === null ? { ...result, ts: 0 } : result)),
  )
}

/**
 * Kafka Streams gives an unmatched result early for a record that is out of order, and late behind other open ones. So
 * those are compared once all windows have closed, for the records that never found a partner.
 */
function unmatchedAtTheEnd(steps) {
  const isPair = ({ value }) => !value.includes('null')
  const paired = new Set(
    steps
      .flat()
      .filter(isPair)
      .flatMap(({ value }) => value.split('&')),
  )
  const alone = steps.flat().filter(({ value }) => !value.split('&').some((side) => paired.has(side)))
  const sorted = alone.map((result) => ({ ...result, serial: null })).sort((a, b) => order(a.value, b.value))
  return [...steps.map((results) => results.filter(isPair)), sorted]
}

const DIFFERENCES = {
  tumbling: [finalsWithoutHeaders],
  hopping: [finalsWithoutHeaders],
  sliding: [finalsWithoutHeaders, updatesInAnyOrder],
  session: [withoutHeaders(() => true), finalsByEndAndKey],
  'stream-stream-left': [unmatchedAtTheEnd],
  'stream-stream-outer': [unmatchedAtTheEnd],
  'foreign-key-inner': [withoutIdleTombstones],
  'foreign-key-left': [withoutIdleTombstones],
}

export function comparable(operator: string, steps) {
  return (DIFFERENCES[operator] ?? []).reduce((results, without) => without(results), steps)
}

import { hopping, json, session, sliding, store, topic, topology, windowStore } from 'millrace'

export const TOPICS = Object.fromEntries(
  ['left', 'right', 'updates', 'final', 'late', 'punctuations'].map((name) => [
    name,
    topic(name, { value: json(), tombstones: true }),
  ]),
)
const STATE = 'state'

const duration = (ms: number) => `${ms}ms`
const method = (join: string, suffix = '') => (join === 'inner' ? `join${suffix}` : `${join}Join${suffix}`)
const joiner =
  ({ separator }) =>
  (left, right) =>
    `${left ?? null}${separator}${right ?? null}`

function windowsOf({ type, sizeMs, advanceMs = sizeMs, gapMs }) {
  if (type === 'session') return session(duration(gapMs))
  return type === 'sliding' ? sliding(duration(sizeMs)) : hopping(duration(sizeMs), duration(advanceMs))
}

function fold(grouped, state, { fn, initial, separator, mergeSeparator = separator }) {
  const append = (between) => (total, value) => `${total}${between}${value}`
  if (fn === 'count') return grouped.count(state)
  if (fn === 'reduce-concat') return grouped.reduce(state, append(separator))
  return grouped.aggregate(state, () => initial, append(separator), append(mergeSeparator))
}

const { left, right, updates, final, late, punctuations } = TOPICS

const DEFINITIONS = {
  'windowed-aggregate'(builder, { window, aggregate }, state) {
    const options = { grace: duration(window.graceMs), late: (records) => records.to(late) }
    const table = fold(builder.stream(left).groupByKey().window(windowsOf(window), options), state, aggregate)
    table.toStream().to(updates)
    table.final().to(final)
  },
  aggregate: (builder, { aggregate }, state) => fold(builder.stream(left).groupByKey(), state, aggregate).to(updates),
  'suppress-time-limit': (builder, { limitMs }, state) =>
    builder
      .table(left, state)
      .suppress('suppress', { for: duration(limitMs) })
      .to(updates),
  'stream-table-join': (builder, operation, state) =>
    builder.stream(left)[method(operation.join)](builder.table(right, state), joiner(operation)).to(updates),
  'table-table-join': (builder, operation) =>
    builder
      .table(left, store('lefts'))
      [method(operation.join)](builder.table(right, store('rights')), joiner(operation))
      .to(updates),
  'stream-stream-join'(builder, { join, beforeMs, afterMs, graceMs, separator }) {
    const options = { within: { before: duration(beforeMs), after: duration(afterMs) }, grace: duration(graceMs) }
    builder
      .stream(left)
      [method(join, 'Stream')]('join', builder.stream(right), joiner({ separator }), options)
      .to(updates)
  },
  punctuate(builder, { clock, intervalMs }) {
    const tick = {
      every: duration(intervalMs),
      time: clock === 'wall' ? 'wall-clock' : 'stream',
      fire: (context, time) => context.send(punctuations, null, time),
    }
    builder
      .stream(left)
      .groupByKey()
      .process('punctuate', { sinks: [punctuations], process() {}, punctuators: { periodic: { tick } } })
  },
}

export function caseTopology(operation) {
  const state = operation.window ? windowStore(STATE) : store(STATE)
  return { state, job: topology('case', (builder) => DEFINITIONS[operation.kind](builder, operation, state)) }
}

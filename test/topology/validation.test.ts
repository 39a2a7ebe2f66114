import { type Builder, json, mapStore, type Stream, store, topic, topology } from 'millrace'
import { expect, test } from 'vitest'
import { numbers, output } from './fixtures.ts'

const process = (): undefined => {}
const fire = process
const grouped = (builder: Builder) => builder.stream(numbers).groupByKey()
const batching = (options: object) => (b: Builder) => grouped(b).batch('slips', { maxWait: '1m', ...options })
const processing = (parts: object) => (b: Builder) => grouped(b).process('mine', { process, ...parts })
const periodic = (tick: object) => processing({ punctuators: { periodic: { tick: { fire, ...tick } } } })
const rd = topic('rd', { value: json<number>(), partitioner: 'librdkafka' })
const java = topic('java', { value: json<number>(), partitioner: 'java' })

test.each<[string, RegExp, (builder: Builder) => unknown]>([
  ['NO_SOURCE', /"test" reads no topic/, () => {}],
  ['ASYNC_TOPOLOGY', /"test" must not be async/, async () => {}],
  ['DEAD_END', /Step "input" \(stream\)/, (b) => b.stream(numbers)],
  ['DEAD_END', /Step "mapValues#1"/, (b) => b.stream(numbers).mapValues(String)],
  ['DEAD_END', /Step "by"/, (b) => b.stream(numbers).groupBy('by', String)],
  ['DEAD_END', /Step "slips"/, batching({ id: String, amendments: (late: Stream<unknown>) => late.to(output) })],
  ['TOPIC_READ_TWICE', /"input"/, (b) => [b.stream(numbers), b.stream(numbers)]],
  ['DUPLICATE_NAME', /"slips"/, (b) => batching({})(b).process('slips', { process })],
  ['DUPLICATE_NAME', /"input"/, (b) => b.stream(numbers).groupBy('input', String)],
  [
    'DUPLICATE_STORE',
    /"mine" and "next".*"s"/,
    (b) => processing({ stores: [store('s')] })(b).process('next', { stores: [store('s')], process }),
  ],
  ['MIXED_PARTITIONERS', /Step "rd".*"java"/, (b) => b.stream(rd).merge(b.stream(java)).groupByKey().to(output)],
  ['MIXED_PARTITIONERS', /Step "rd".*"to#1"/, (b) => b.stream(rd).to(topic('rd', { value: json() }))],
  ['DEAD_LETTER_LOOP', /Step "dead"/, (b) => b.stream(topic('dead', { value: json() })).to(output)],
  ['NOT_A_STREAM', /merge\(\)/, (b) => b.stream(numbers).merge(output as never)],
  ['BAD_OPTION', /stream\(\).*'input'.*topic\(\)/, (b) => b.stream('input' as never)],
  ['BAD_OPTION', /to\(\).*'output'.*topic\(\)/, (b) => b.stream(numbers).to('output' as never)],
  ['BAD_OPTION', /Step "input": maxBytes is '5MiB'.*4MiB/, (b) => b.stream(numbers, { maxBytes: '5MiB' })],
  ['BAD_OPTION', /filter\(\).*is 3: must be a function/, (b) => b.stream(numbers).filter(3 as never)],
  ['BAD_OPTION', /filter\(\): reason is 'a b'/, (b) => b.stream(numbers).filter(Boolean, 'a b')],
  ['BAD_OPTION', /split\(\).*a b.*letters, digits/, (b) => b.stream(numbers).split({ 'a b': Boolean })],
  ['BAD_OPTION', /groupBy\(\): name is 'a.b'/, (b) => b.stream(numbers).groupBy('a.b', String)],
  ['BAD_OPTION', /"by".*partitions is 0/, (b) => b.stream(numbers).groupBy('by', String, { partitions: 0 })],
  ['BAD_OPTION', /"by".*must be a function/, (b) => b.stream(numbers).groupBy('by', 'id' as never)],
  ['BAD_OPTION', /"slips": maxWait is missing/, batching({ maxWait: undefined })],
  ['BAD_OPTION', /"slips": idle is 300: must be a duration/, batching({ idle: 300 })],
  ['BAD_OPTION', /"slips": maxSize is 0/, batching({ maxSize: 0 })],
  ['BAD_OPTION', /"slips".*maxwait/, batching({ maxwait: '1m' })],
  ['BAD_OPTION', /"slips": id is missing.*version/, batching({ version: Number })],
  ['BAD_OPTION', /"slips": retention is '1s'.*longer than maxWait/, batching({ retention: '1s' })],
  ['BAD_OPTION', /"mine": process is missing/, processing({ process: undefined })],
  ['BAD_OPTION', /"mine": stores.0 is 'counts'.*store\(\)/, processing({ stores: ['counts'] })],
  ['BAD_OPTION', /"mine".*cron is 'daily'/, periodic({ cron: 'daily' })],
  ['BAD_OPTION', /"mine".*timeZone is 'Mars'/, periodic({ cron: '0 0 * * *', timeZone: 'Mars' })],
  ['BAD_OPTION', /"mine".*either "every"/, periodic({ cron: '0 0 * * *', every: '1s' })],
  ['BAD_OPTION', /"mine".*cron is '0 0 30 2 \*'/, periodic({ cron: '0 0 30 2 *' })],
  ['BAD_OPTION', /"mine".*late/, (b) => grouped(b).process('mine', { process }, { late: () => {} })],
  [
    'BAD_OPTION',
    /"mine".*"due" loads store "m".*"stores"/,
    processing({ punctuators: { keyed: { due: { fire, load: [{ store: mapStore('m'), first: 1 }] } } } }),
  ],
  [
    'BAD_OPTION',
    /"mine".*"age".*"due"/,
    processing({ metrics: [{ kind: 'age', name: 'age', help: 'Age.', punctuator: 'due', leadMs: 1 }] }),
  ],
])('%s: %s', (code, message, define) => {
  expect(() => topology('test', define, { deadLetterTopic: 'dead' })).toThrow(
    expect.objectContaining({ code, message: expect.stringMatching(message) }),
  )
})

test('a finished topology takes no more steps, and lends none to another', () => {
  let kept!: Stream<number>
  topology('first', (builder) => {
    kept = builder.stream(numbers)
    kept.to(output)
  })
  expect(() => kept.mapValues(String)).toThrow(/Step "mapValues#1" was added after/)
  expect(() => topology('second', (b) => b.stream(numbers).merge(kept))).toThrow(/Step "merge#1" joins streams of two/)
})

test.each(['', '.', '..', 'a b', 'x'.repeat(250)])('topic name %j is refused, as Kafka would', (name) => {
  expect(() => topic(name, { value: json() })).toThrow(/topic\(\): name is/)
})

test('json() refuses what is not a Standard Schema, which would check nothing', () => {
  expect(() => json({ type: 'object' } as never)).toThrow(/json\(\).*Standard Schema/)
})

test('a step with state says what it needs, where no types were checked', () => {
  const define = (builder) => builder.stream(topic('input', { value: json() })).batch('all', { maxWait: '1m' })
  expect(() => topology('job', define)).toThrow('batch() keeps state by key. Call groupBy() or groupByKey() before it.')
})

// What the compiler infers and refuses. `tsc` checks this file; nothing runs it.
import type { StandardSchemaV1 } from '@standard-schema/spec'
import {
  type Amendment,
  type Batch,
  type Builder,
  dependency,
  type GroupedStream,
  json,
  mapStore,
  type Stream,
  session,
  sqlTable,
  store,
  string,
  type Table,
  topic,
  tumbling,
  upgraded,
  type Windowed,
  windowStore,
} from 'millrace'
import type { TestDriver } from 'millrace/testing'
import { z } from 'zod'
import { dedupe } from './dedupe.ts'

type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false

/** `exactly<T>()(value)` compiles only if the value's type is T, and not wider, narrower or `any`. */
declare function exactly<Wanted>(): <Got>(got: Got, ...mismatch: Same<Got, Wanted> extends true ? [] : [never]) => void

declare const builder: Builder
declare const driver: TestDriver
declare const ownSchema: StandardSchemaV1<string, bigint>

type Event = { id: string; at: Date }
const events = topic('events', { value: json(z.object({ id: z.string(), at: z.coerce.date() })) })
const texts = topic('texts', { value: string() })
const stream = builder.stream(events)
const grouped = stream.groupBy('by-id', (event) => event.id)
const mixed = stream.merge(builder.stream(texts))

exactly<Stream<Event>>()(stream)
exactly<Stream<bigint>>()(builder.stream(topic('own', { value: json(ownSchema) })))
exactly<Stream<unknown>>()(builder.stream(topic('unchecked', { value: json() })))
exactly<Stream<Date>>()(stream.mapValues((event) => event.at))
exactly<Stream<string>>()(stream.flatMapValues((event) => new Set([event.id])))
exactly<Stream<Event | string>>()(mixed)
exactly<Stream<string>>()(mixed.filter((value) => typeof value === 'string'))
exactly<Stream<string>>()(mixed.split({ text: (value): value is string => typeof value === 'string' }).text)
exactly<Stream<Event>>()(grouped.merge(stream))
exactly<GroupedStream<Event>>()(grouped.merge(stream.groupByKey()).peek(() => {}))
exactly<GroupedStream<{ id: string }>>()(grouped.process('dedupe', dedupe))
exactly<GroupedStream<Batch<Event>>>()(
  grouped.batch('all', {
    maxWait: '1m',
    id: (event) => event.id,
    amendments: (late) => exactly<GroupedStream<Amendment<Event>>>()(late),
  }),
)
exactly<Event[]>()(driver.read(events))
stream.peek((_, key) => exactly<string | null>()(key))
grouped.peek((_, key) => exactly<string>()(key))

// @ts-expect-error: the check itself can fail
exactly<Stream<string>>()(stream)
// @ts-expect-error: the topic takes text
stream.to(texts)
// @ts-expect-error: only some of the values are text
mixed.to(texts)
// @ts-expect-error: state needs a grouped stream
stream.batch('all', { maxWait: '1m' })
// @ts-expect-error: steps are synchronous
stream.mapValues(async (event) => event)
// @ts-expect-error: a string is not a list of values
stream.flatMapValues((event) => event.id)
// @ts-expect-error: a key is a string or a number
stream.groupBy('by-time', (event) => event.at)
// @ts-expect-error: a duration has a unit
grouped.batch('all', { maxWait: '60' })
// @ts-expect-error: the processor needs an id
builder.stream(texts).groupByKey().process('dedupe', dedupe)
// @ts-expect-error: processors are synchronous
grouped.process('async', { process: async () => {} })
// @ts-expect-error: the topic takes text
driver.send(texts, 1)

grouped.process<number, 'due'>('typed', {
  process({ value }, context) {
    exactly<Event>()(value)
    exactly<Date | undefined>()(context.state(store<Date>('at')).get())
    // @ts-expect-error: the store holds dates
    context.state(store<Date>('at')).set(1)
    // @ts-expect-error: a map store is reached through entries
    context.state(mapStore<Date>('times'))
    // @ts-expect-error: there is no such punctuator
    context.schedule('other', '1s')
    // @ts-expect-error: the processor forwards numbers
    context.forward('text')
    // @ts-expect-error: the topic takes text
    context.send(texts, null, 1)
  },
})

const log = sqlTable('log', {
  columns: { id: 'varchar(8)', at: 'datetime(3)', n: 'bigint', note: 'text null' },
  key: ['id'],
  version: 'n',
})
grouped.mapValues((event) => ({ ...event, n: 1n })).to(log)
grouped.mapValues(({ id }) => log.delete({ id, n: 1 })).to(log)
// @ts-expect-error: a row needs its version
grouped.to(log)
// @ts-expect-error: so does a delete
log.delete({ id: 'a' })
// @ts-expect-error: the column holds dates
grouped.mapValues(({ id }) => ({ id, at: 'now', n: 1 })).to(log)
// @ts-expect-error: the key must name columns
sqlTable('log', { columns: { id: 'int' }, key: ['other'] })
// @ts-expect-error: a version is an integer
sqlTable('log', { columns: { id: 'int', n: 'text' }, key: ['id'], version: 'n' })
exactly<Date>()((await driver.rows(log))[0].at)
exactly<GroupedStream<number>>()(
  grouped
    .aggregate(
      store<number>('sum'),
      () => 0,
      (sum) => sum + 1,
    )
    .toStream(),
)
// @ts-expect-error: only a grouped stream keeps state
builder.stream(events).deduplicate('seen')

const via = dependency('remote')
const spread = builder
  .stream(events)
  .repartition('spread', { key: (event) => event.id, hot: { abovePerSecond: 100, spreadBy: (event) => event.id } })
// @ts-expect-error: a spread key has no one task to keep its state
spread.mapValues((event) => event.id).groupByKey()
// @ts-expect-error: nor does a merge give it one
builder.stream(events).merge(spread).groupByKey()
exactly<GroupedStream<string>>()(grouped.mapAsync('call', async (event) => event.id, { via }))
// @ts-expect-error: a call returns a promise
grouped.mapAsync('call', (event) => event.id, { via })

const names = topic('names', { value: string(), tombstones: true })
const table = builder.table(names, store<string>('names'))
exactly<Stream<string | null>>()(builder.stream(names))
exactly<GroupedStream<string | null>>()(table.toStream({ tombstones: true }))
exactly<Table<number>>()(table.mapValues((name) => (name ? name.length : null)))
exactly<GroupedStream<string | undefined>>()(grouped.leftJoin(table, (_, name) => name))
exactly<Table<number>>()(table.outerJoin(table, (one, other) => (one ?? other ?? '').length))
exactly<Stream<Date>>()(grouped.map(({ id, at }) => ({ key: id, value: at })))
// @ts-expect-error: a table writes deletions
table.to(texts)
// @ts-expect-error: a changed key is not grouped
grouped.selectKey(({ id }) => id).count(store('counts'))
// @ts-expect-error: a left join may find nothing
grouped.leftJoinStream('pairs', grouped, (_, other) => other.id, { within: '1m', grace: '0s' })

const counts = windowStore<number>('counts')
exactly<GroupedStream<Windowed<number>>>()(grouped.window(tumbling('1m'), { grace: '0s' }).count(counts).toStream())
exactly<GroupedStream<Windowed<number | null>>>()(
  grouped.window(session('1m'), { grace: '0s' }).count(counts).toStream(),
)
exactly<{ sum: number } | undefined>()(
  await driver.admin.get(
    upgraded(store<number>('sum'), (sum) => ({ sum })),
    'a',
  ),
)
// @ts-expect-error: an upgrade takes the old shape
upgraded(store<number>('sum'), (sum: string) => sum.length)

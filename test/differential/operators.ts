import { header, hopping, session, sliding, store, tumbling, windowStore } from 'millrace'

// Each operator has a twin in Oracle.java. It gets its inputs, its sizes, a `name` for its state, and `emit`.

const ms = (count: number) => `${count}ms`
const letter = (value) => (value === null || value[0] === 'x' ? null : value[0])
const joined = (left, right) => `${left ?? null}&${right ?? null}`
const plus = (total, value) => `${total}+${value}`
const minus = (total, value) => `${total}-${value}`
const zero = () => '0'
const changes = (table) => table.toStream({ tombstones: true })
const shown = (windows) => windows.mapValues(({ start, end, value }) => `${start}-${end}:${value}`)

const windowed =
  (windowsOf, fold) =>
  ({ both, sizes, name, emit }) => {
    const grouped = both()
      .groupByKey()
      .window(windowsOf(sizes), { grace: ms(sizes.grace) })
    const table = fold(grouped, windowStore(name, { retention: '1h' }))
    emit(shown(table.toStream()))
    emit(shown(table.final()), 'second')
  }
const concatenating = (grouped, state) => grouped.aggregate(state, zero, plus, (total, other) => `${total}|${other}`)

const streamTable =
  (method) =>
  ({ stream, table, emit }) =>
    emit(stream('left')[method](table('right'), joined))
const streamGlobal =
  (method) =>
  ({ stream, global, emit }) =>
    emit(stream('left')[method](global(), letter, joined))
const tableTable =
  (method) =>
  ({ table, emit }) =>
    emit(changes(table('left')[method](table('right'), joined)))
const foreignKey =
  (method) =>
  ({ table, name, emit }) =>
    emit(changes(table('left')[method](store(name), table('right'), letter, joined)))
const streamStream =
  (method) =>
  ({ stream, sizes: { before, after, grace }, name, emit }) =>
    emit(
      stream('left')[method](name, stream('right'), joined, {
        within: { before: ms(before), after: ms(after) },
        grace: ms(grace),
      }),
    )

const regrouped =
  (fold) =>
  ({ table, name, emit }) =>
    emit(changes(fold(table('left').groupBy(`${name}-by-letter`, letter), store(name))))

export const OPERATORS = {
  map: ({ both, emit }) => emit(both().map((value, key) => ({ key: letter(value), value: key }))),
  flatMap: ({ both, emit }) =>
    emit(both().flatMap((value, key) => [...(value ?? '')].map((part) => ({ key: part, value: key })))),
  selectKey: ({ both, name, emit }) => emit(changes(both().selectKey(letter).groupByKey().reduce(store(name), plus))),
  headers: ({ both, emit }) =>
    emit(both().setHeaders((_, key, { headers }) => [...headers, ['serial', `${header(headers, 'serial')}${key}`]])),
  route: ({ both, route }) => route(both(), (value) => (letter(value) === 'a' ? 'second' : 'first')),
  extractor: ({ both, name, emit }) =>
    emit(
      changes(
        both({ timestamp: (value) => Number(value.slice(1)) % 7 })
          .groupByKey()
          .count(store(name)),
      ),
    ),

  table: ({ table, emit }) => emit(changes(table('left'))),
  toTable: ({ both, name, emit }) =>
    emit(
      changes(
        both()
          .selectKey((value, key) => letter(value) ?? key)
          .toTable(store(name)),
      ),
    ),
  'table-filter': ({ table, emit }) => emit(changes(table('left').filter((value) => letter(value) !== null))),
  'table-mapValues': ({ table, emit }) => emit(changes(table('left').mapValues(letter))),
  count: ({ both, name, emit }) => emit(changes(both().groupByKey().count(store(name)))),
  reduce: ({ both, name, emit }) => emit(changes(both().groupByKey().reduce(store(name), plus))),
  aggregate: ({ both, name, emit }) =>
    emit(
      changes(
        both()
          .groupByKey()
          .aggregate(store(name), zero, (total, value) => letter(value) && plus(total, value)),
      ),
    ),
  'regroup-count': regrouped((groups, state) => groups.count(state)),
  'regroup-reduce': regrouped((groups, state) => groups.reduce(state, plus, minus)),
  'regroup-aggregate': regrouped((groups, state) => groups.aggregate(state, zero, plus, minus)),

  tumbling: windowed(
    ({ size }) => tumbling(ms(size)),
    (grouped, state) => grouped.reduce(state, plus),
  ),
  hopping: windowed(({ size, advance }) => hopping(ms(size), ms(advance)), concatenating),
  sliding: windowed(({ size }) => sliding(ms(size)), concatenating),
  session: windowed(({ size }) => session(ms(size)), concatenating),
  suppress: ({ both, sizes, name, emit }) =>
    emit(
      changes(
        both()
          .toTable(store(name))
          .suppress(`${name}-held`, { for: ms(sizes.grace) }),
      ),
    ),
  'suppress-windows': ({ both, sizes, name, emit }) => {
    const counts = both()
      .groupByKey()
      .window(tumbling(ms(sizes.size)), { grace: ms(sizes.grace) })
      .count(windowStore(name))
    emit(shown(counts.suppress(`${name}-held`, { for: ms(sizes.after) })))
  },

  'stream-table-inner': streamTable('join'),
  'stream-table-left': streamTable('leftJoin'),
  'stream-global-inner': streamGlobal('joinGlobal'),
  'stream-global-left': streamGlobal('leftJoinGlobal'),
  'stream-stream-inner': streamStream('joinStream'),
  'stream-stream-left': streamStream('leftJoinStream'),
  'stream-stream-outer': streamStream('outerJoinStream'),
  'table-table-inner': tableTable('join'),
  'table-table-left': tableTable('leftJoin'),
  'table-table-outer': tableTable('outerJoin'),
  'foreign-key-inner': foreignKey('joinByForeignKey'),
  'foreign-key-left': foreignKey('leftJoinByForeignKey'),
  'table-chain': ({ table, name, emit }) => {
    const pairs = table('left')
      .filter((value) => value[0] !== 'b')
      .leftJoin(table('right').mapValues(letter), joined)
    emit(changes(pairs.groupBy(`${name}-by-letter`, letter).aggregate(store(name), zero, plus, minus)))
  },
}

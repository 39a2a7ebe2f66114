import { type KeyContext, ledgerStore, mapStore, type Processor, store, taskStore, topology } from 'millrace'
import { testDriver } from 'millrace/testing'
import { expect, test } from 'vitest'
import { A, B, CRASH_POINTS, deadCodes, numbers, output, pipeline, running } from './fixtures.ts'

const total = store<number>('total', { retention: '1h' })
const perTask = taskStore<number>('per-task', { retention: '1h' })
const map = mapStore<number>('map', { retention: '1h' })
const ledger = ledgerStore<number>('ledger', { retention: '1h' })
const stores = [total, perTask, map, ledger]

/** Adds the value to a sum in each kind of store, and forwards the four sums. */
const summing: Processor<number, unknown> = {
  stores,
  load: () => [
    { store: map, subKeys: ['sum'] },
    { store: ledger, id: 'sum' },
  ],
  process({ value }, context) {
    const cells = [context.state(total), context.state(perTask), context.entries(map).at('sum')]
    for (const cell of cells) cell.set((cell.get() ?? 0) + value)
    const sums = context.ledger(ledger)
    sums.put('sum', (sums.find('sum')?.value() ?? 0) + value)
    context.forward([...cells.map((cell) => cell.get()), sums.find('sum')?.value()])
  },
}

test('state belongs to its key, but a task store is shared', async () => {
  await using driver = await testDriver(running(summing), { partitions: 1 })
  for (const key of ['ha', 'HA', 'ha']) await driver.send(numbers, 1, { key })
  expect(driver.read(output)).toEqual([
    [1, 1, 1, 1],
    [1, 2, 1, 1],
    [2, 3, 2, 2],
  ])
})

test.each(CRASH_POINTS)('every store counts a record once through a crash %s', async (at) => {
  await using driver = await testDriver(running(summing))
  await driver.send(numbers, 1, A)
  await driver.crash({ at })
  for (const n of [10, 100]) await driver.send(numbers, n, A)
  expect(driver.read(output)).toEqual([1, 11, 111].map((sum) => [sum, sum, sum, sum]))
  expect(await driver.admin.get(total, 'a')).toBe(111)
})

test.each([false, true])('retention counts from the last write (restarts: %s)', async (restarts) => {
  await using driver = await testDriver(running(summing))
  for (const wait of ['59m', '59m', '61m', '61m'] as const) {
    await driver.send(numbers, 1, A)
    await driver.advance(wait)
    if (restarts) await driver.crash()
  }
  expect(driver.read(output)).toEqual([1, 2, 3, 1].map((sum) => [sum, sum, sum, sum]))
  expect(await driver.admin.get(total, 'a')).toBeUndefined()
})

test('a deleted value is gone, after a restart too', async () => {
  const app = running({
    stores,
    process: ({ value }, context) => void (value ? context.state(total).set(value) : context.state(total).delete()),
  })
  await using driver = await testDriver(app)
  await driver.send(numbers, 1, A)
  await driver.send(numbers, 2, B)
  await driver.send(numbers, 0, A)
  await driver.crash()
  expect([await driver.admin.get(total, 'a'), await driver.admin.get(total, 'b')]).toEqual([undefined, 2])
  await expect(driver.admin.get(store('stray'), 'a')).rejects.toThrow('no value store named "stray"')
})

test('a map store works as a queue, in the byte order of its sub-keys', async () => {
  const app = running({
    stores,
    load: ({ value }) => [value ? { store: map, subKeys: [value] } : { store: map, first: 2 }],
    process({ value }, context) {
      const queue = context.entries(map)
      if (value) return void queue.at(value).set(value)
      const head = queue.first(2)
      for (const [subKey] of head) queue.at(subKey).delete()
      context.forward(head.map(([, n]) => n))
    },
  })
  await using driver = await testDriver(app)
  for (const n of [9, 10, 3, 5, 7]) await driver.send(numbers, n, A)
  await driver.crash({ downFor: '1s' })
  for (const n of [0, 0, 1, 0, 0]) await driver.send(numbers, n, A)
  await driver.advance('2s')
  expect(driver.read(output)).toEqual([[10, 3], [5, 7], [1, 9], []])
})

test('pending entries keep their place when replaced, and outlive retention', async () => {
  const app = running({
    stores,
    load: () => [{ store: ledger, pending: 'read' }],
    process({ value }, context) {
      const entries = context.ledger(ledger)
      if (value < 0) return void entries.withdraw(-value)
      if (value > 0) return void entries.put(value % 10, value, { pending: true })
      context.forward(entries.pending().map((entry) => entry.value()))
      entries.settle()
    },
  })
  await using driver = await testDriver(app)
  for (const n of [1, 2, 3, 11, -2]) await driver.send(numbers, n, A)
  await driver.advance('30d')
  await driver.crash()
  for (const n of [2, 0, 0]) await driver.send(numbers, n, A)
  expect(driver.read(output)).toEqual([[11, 3, 2], []])
})

test.each<[string, (context: KeyContext<unknown, string, { late: number }>) => unknown]>([
  ['store "stray"', (context) => context.state(store('stray'))],
  ['a sub-key of "map"', (context) => context.entries(map).at('other')],
  ['the first 1 entries of "map"', (context) => context.entries(map).first(1)],
  ['an id of "ledger"', (context) => context.ledger(ledger).find('other')],
  [`pending: 'read' of "ledger"`, (context) => context.ledger(ledger).pending()],
  [`pending: 'change' of "ledger"`, (context) => context.ledger(ledger).settle()],
  ['topic "output"', (context) => context.send(output, null, 1)],
  ['outlet "late"', (context) => context.divert('late', 1)],
  ['"due"', (context) => context.schedule('due', '1s')],
  ['metric "m"', (context) => context.measure({ kind: 'counter', name: 'm', help: 'M.' }, 1)],
])('using %s undeclared stops the task, even if the error is caught', async (what, use) => {
  const app = running({
    ...summing,
    process(_, context) {
      try {
        use(context as never)
      } catch {}
    },
  })
  await using driver = await testDriver(app)
  await expect(driver.send(numbers, 1, A)).rejects.toThrow(`Step "mine": The processor uses ${what}`)
  expect(await deadCodes(driver)).toEqual([])
})

test('a context is of no use once its callback has returned', async () => {
  let kept: KeyContext<unknown> | undefined
  const app = running({
    process(_, context) {
      kept ??= context
      kept.forward(1)
    },
  })
  await using driver = await testDriver(app)
  await driver.send(numbers, 1, A)
  await expect(driver.send(numbers, 2, A)).rejects.toMatchObject({ code: 'CONTEXT_CLOSED' })
})

test('a record that throws leaves no trace, even in a value that it had read and changed', async () => {
  const list = store<{ seen: number[] }>('list')
  const app = running({
    ...summing,
    stores: [...stores, list],
    process(record, context) {
      const held = context.state(list).get() ?? { seen: [] }
      held.seen.push(record.value)
      context.state(list).set(held)
      held.seen.push(0)
      summing.process(record, context)
      context.schedule('due', record.value < 0 ? '1s' : '1m')
      if (record.value > 0) return
      context.drop('never')
      throw new Error('negative')
    },
    punctuators: { keyed: { due: { fire: (context) => void context.forward(context.state(list).get()) } } },
  })
  await using driver = await testDriver(app)
  await driver.crash({ downFor: '1s' })
  for (const n of [1, -50, 2, -50]) await driver.send(numbers, n, A)
  await driver.advance('30s')
  expect(driver.read(output)).toEqual([
    [1, 1, 1, 1],
    [3, 3, 3, 3],
  ])
  await driver.advance('1m')
  expect(driver.read(output)).toEqual([{ seen: [1, 2] }])
  expect(driver.dropped()).toEqual({})
  expect(await driver.deadLetters()).toMatchObject(Array(2).fill({ step: 'mine', error: 'negative' }))
})

test('a throw in a later processor undoes the earlier one', async () => {
  const app = pipeline((stream) =>
    stream
      .groupByKey()
      .process('mine', summing)
      .process('next', { process: () => void JSON.parse('{') }),
  )
  await using driver = await testDriver(app)
  await driver.send(numbers, 1, A)
  expect(await driver.admin.get(total, 'a')).toBeUndefined()
  expect(await driver.deadLetters()).toMatchObject([{ step: 'next', code: 'THREW' }])
})

test.each([
  ['VALUE_TOO_LARGE', () => 'x'.repeat(2 ** 22)],
  ['VALUE_TOO_DEEP', () => JSON.parse('['.repeat(101) + ']'.repeat(101))],
  ['VALUE_NOT_STORABLE', () => ({ call() {} })],
])('a value that cannot be stored dead-letters its record as %s', async (code, make) => {
  const app = running({ stores, process: (_, context) => void context.state(total).set(make()) })
  await using driver = await testDriver(app)
  await driver.send(numbers, 1, A)
  expect(await deadCodes(driver)).toEqual([code])
})

test('divert reaches its outlet, and dead-letters the record where nothing is attached', async () => {
  const sorting: Processor<number, never, never, { odd: number; even: number }> = {
    outlets: ['odd', 'even'],
    process: ({ value }, context) => void context.divert(value % 2 ? 'odd' : 'even', value),
  }
  const app = topology('test', (builder) => {
    builder
      .stream(numbers)
      .groupByKey()
      .process('mine', sorting, { odd: (odd) => odd.to(output) })
  })
  await using driver = await testDriver(app)
  for (const n of [1, 2]) await driver.send(numbers, n, A)
  expect(driver.read(output)).toEqual([1])
  expect(await deadCodes(driver)).toEqual(['UNHANDLED'])
})

test('a drop reason that is not a fixed word stops the task', async () => {
  await using driver = await testDriver(running({ process: ({ value }, context) => context.drop(`bad ${value}`) }))
  await expect(driver.send(numbers, 1, A)).rejects.toMatchObject({ code: 'BAD_LABEL' })
})

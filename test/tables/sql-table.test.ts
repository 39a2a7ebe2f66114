import { describe, expect, test } from 'vitest'
import { json, sqlTable, topic, topology } from '../../index.ts'
import { testDriver } from '../../testing.ts'

const input = topic('input', { value: json() })
const columns = { id: 'varchar(8)', note: 'varchar(4) null', version: 'bigint' }
const notes = sqlTable('notes', { columns, key: ['id'], version: 'version' })
const unversioned = sqlTable('notes', { columns: { id: 'varchar(8)', note: 'varchar(4)' }, key: ['id'] })

/** `together` puts the rows in one checkpoint. */
async function write(table, rows, together = false, shape = (row) => (row.gone ? table.delete(row) : row)) {
  const driver = await testDriver(
    topology('job', (builder) => builder.stream(input).groupByKey().mapValues(shape).to(table)),
  )
  if (together) await driver.crash({ downFor: '1s' })
  for (const row of rows) await driver.send(input, row, { key: row.key ?? row.id })
  await driver.advance('1s')
  return driver
}

describe.each([false, true])('in one checkpoint: %s', (together) => {
  test('the highest version stays, and a delete holds against older rows', async () => {
    const rows = [
      ['a', 2],
      ['a', 1],
      ['a', 2],
      ['b', 1],
      ['b', 3, true],
      ['b', 3],
      ['b', 2],
      ['c', 1, true],
      ['c', 2],
    ]
    await using driver = await write(
      notes,
      rows.map(([id, version, gone], at) => ({ id, version, gone, note: `${at}` })),
      together,
    )
    expect(await driver.rows(notes)).toEqual([
      { id: 'a', note: '0', version: 2 },
      { id: 'c', note: '8', version: 2 },
    ])
    expect((await driver.admin.reconcile()).imbalances).toEqual([])
  })

  test('a refused row leaves the one before it, and can be patched', async () => {
    await using driver = await write(
      notes,
      [
        { id: 'a', version: 1 },
        { id: 'a', version: 2, note: 'too long' },
      ],
      together,
    )
    expect(await driver.rows(notes)).toEqual([{ id: 'a', note: null, version: 1 }])
    expect(await driver.admin.redrive({})).toMatchObject({ failed: 1 })
    const [letter] = await driver.deadLetters()
    expect(letter).toMatchObject({ id: 1, step: 'notes#1', code: 'ROW_REFUSED', attempts: 1 })
    await driver.admin.redrive({ id: 1 }, { value: letter.value.toString().replace('too long', 'fits') })
    expect(await driver.rows(notes)).toEqual([{ id: 'a', note: 'fits', version: 2 }])
    expect((await driver.admin.reconcile()).imbalances).toEqual([])
  })

  test('with no version, a refused row cannot be redriven over a later one', async () => {
    const rows = [
      ['a', 'too long'],
      ['a', 'new'],
      ['b', 'too long'],
      ['b', 'longer still'],
    ]
    await using driver = await write(
      unversioned,
      rows.map(([id, note]) => ({ id, note })),
      together,
    )
    expect((await driver.deadLetters()).map(({ value }) => JSON.parse(value))).toEqual([
      { id: 'b', note: 'longer still' },
    ])
    expect(await driver.rows(unversioned)).toEqual([{ id: 'a', note: 'new' }])
  })
})

test.each([
  [{ id: 'a', version: 1.5 }, 'takes a safe integer or a bigint, not 1.5'],
  [{ id: 'a', version: 2 ** 53 }, 'takes a safe integer'],
  [{ id: 'a' }, 'not undefined'],
  [{ id: 'a', version: null }, 'cannot be null'],
  [{ id: 'a', version: 1, note: 7 }, 'takes a string'],
  [{ id: 'a', version: 1, note: '\ud800' }, 'lone surrogate'],
])('%j is dead-lettered, not changed to fit', async (row, message) => {
  await using driver = await write(notes, [row])
  expect(await driver.deadLetters()).toMatchObject([{ code: 'BAD_ROW', error: expect.stringContaining(message) }])
})

test("with no version, a row must be its record's own", async () => {
  await using driver = await write(unversioned, [{ key: 'a', id: 'b', note: '' }])
  expect(await driver.deadLetters()).toMatchObject([{ code: 'WRONG_KEY' }])
  expect(() => topology('job', (builder) => builder.stream(input).to(unversioned))).toThrow('has no "version"')
  const twice = (builder) => {
    const grouped = builder.stream(input).groupByKey()
    grouped.to(unversioned)
    grouped.to(unversioned)
  }
  expect(() => topology('job', twice)).toThrow('Several steps write table "notes"')
})

test('rows go when their period has expired, and a replay does not bring them back', async () => {
  const partitions = { by: 'at', every: 'month', keep: 1 }
  const log = sqlTable('log', { columns: { id: 'varchar(8)', at: 'datetime' }, key: ['id', 'at'], partitions })
  const rows = [
    { id: 'old', at: '2029-11-30T23:59:59.999Z' },
    { id: 'kept', at: '2029-12-01T00:00:00.999Z' },
  ]
  await using driver = await write(log, rows, false, (row) => ({ ...row, at: new Date(row.at) }))
  expect(await driver.rows(log)).toEqual([{ id: 'kept', at: new Date('2029-12-01T00:00:00Z') }])
  await driver.advance('31d')
  await driver.rewind({ to: 'earliest', state: 'keep' })
  expect(await driver.rows(log)).toEqual([])
  expect(driver.dropped()).toEqual({ expired: 3 })
})

test.each([
  [{ columns: { id: 'varchar(8); DROP TABLE x' }, key: ['id'] }, 'columns.id is'],
  [{ columns, key: ['missing'] }, "key.0 is 'missing'"],
  [{ columns, key: ['note'] }, 'never null'],
  [{ columns, key: ['id', 'id'] }, 'key.1'],
  [{ columns, key: ['id'], version: 'note' }, 'must name an integer column'],
  [{ columns: { ...columns, at: 'date' }, key: ['id'], partitions: { by: 'at', every: 'day', keep: 1 } }, 'in the key'],
  [{ key: ['id'] }, 'columns is missing'],
])('the definition %j is refused', (options, message) => {
  expect(() => sqlTable('notes', options)).toThrow(message)
})

test('with no version, a record that failed is not redriven over a later one', async () => {
  let broken = true
  const fragile = (row) => (broken && row.note === 'old' ? row.no.field : row)
  await using driver = await write(
    unversioned,
    ['old', 'new'].map((note) => ({ id: 'a', note })),
    false,
    fragile,
  )
  broken = false
  await driver.admin.redrive({})
  expect(await driver.rows(unversioned)).toEqual([{ id: 'a', note: 'new' }])
})

test("once a key's newest rows are refused, the older ones are dead letters untried", async () => {
  const rows = [1, 2, 3, 4, 5, 6].map((version) => ({ id: 'a', version, note: version > 1 ? 'too long' : 'fine' }))
  await using driver = await write(notes, rows, true)
  expect((await driver.deadLetters()).filter(({ error }) => error.includes('not tried'))).toHaveLength(2)
  expect(await driver.admin.redrive({ id: [5, 6] })).toMatchObject({ redriven: 1, failed: 1 })
  expect(await driver.rows(notes)).toMatchObject([{ version: 1 }])
  expect((await driver.admin.reconcile()).imbalances).toEqual([])
})

test('under stop, a refused row stops the task', async () => {
  const job = topology('job', (builder) => builder.stream(input, { onError: 'stop' }).to(notes))
  await using driver = await testDriver(job, { partitions: 1 })
  for (const note of ['too long', 'next']) await driver.send(input, { id: note, version: 1, note })
  expect(await driver.rows(notes)).toEqual([])
  await driver.admin.discard({})
  expect(await driver.rows(notes)).toMatchObject([{ id: 'next' }])
})

test.each(['2027-01-02T10:00:00.000Z', '2027-01-02 10:00:00', '2027-01-02T17:00+0700'])(
  'a patch may give a time as %s',
  async (at) => {
    const log = sqlTable('log', { columns: { id: 'varchar(1)', at: 'datetime', n: 'int' }, key: ['id'], version: 'n' })
    await using driver = await write(log, [{ id: 'long', n: 1 }], false, (row) => ({ ...row, at: new Date(0) }))
    await driver.admin.redrive({ id: 1 }, { value: `\ufeff${JSON.stringify({ id: 'a', at, n: 1 })}\r\n` })
    expect(await driver.rows(log)).toEqual([{ id: 'a', at: new Date('2027-01-02T10:00:00Z'), n: 1 }])
  },
)

import { describe, expect, test } from 'vitest'
import { json, topic, topology } from '../../index.ts'
import { testDriver } from '../../testing.ts'

const input = topic('input', { value: json() })
const output = topic('output', { value: json() })

async function start(options = {}, source = {}, then = (value) => value) {
  const version = (value) => (typeof value === 'string' ? BigInt(value) : value)
  const driver = await testDriver(
    topology('job', (builder) =>
      builder
        .stream(input, source)
        .groupByKey()
        .inOrder('order', { version, ...options })
        .mapValues(then)
        .to(output),
    ),
  )
  const send = async (...versions) => {
    for (const each of versions) await driver.send(input, each, { key: 'k' })
  }
  return Object.assign(driver, { sendAll: send })
}

describe('snapshots', () => {
  test('only higher versions pass', async () => {
    await using driver = await start()
    await driver.sendAll(2, 1, 2, 7, 5)
    expect(driver.read(output)).toEqual([2, 7])
    expect(driver.dropped()).toEqual({ stale: 2, duplicate: 1 })
  })

  test('nanosecond times stay exact, across a crash', async () => {
    await using driver = await start()
    await driver.sendAll('1798881600000000002')
    await driver.crash()
    await driver.sendAll('1798881600000000001', '1798881600000000003', 1798881600000000)
    expect(driver.read(output)).toEqual(['1798881600000000002', '1798881600000000003'])
  })

  test.each([2 ** 53, null, true, String(2n ** 64n)])('%s is refused as a version', async (version) => {
    await using driver = await start()
    await driver.sendAll(version)
    expect(await driver.deadLetters()).toMatchObject([{ code: 'BAD_VERSION', step: 'order' }])
  })
})

describe('deltas', () => {
  test('3, 1, 2 comes out as 1, 2, 3, each with its own time and headers', async () => {
    await using driver = await start({ contiguous: true })
    await driver.send(input, 3, { key: 'k', timestamp: 33, headers: [['trace', 'abc']] })
    await driver.crash()
    await driver.sendAll(3, 1, 2, 2)
    const records = driver.readRecords(output)
    expect(records.map(({ value }) => value)).toEqual([1, 2, 3])
    expect(records[2]).toMatchObject({ timestamp: 33, headers: [['trace', Buffer.from('abc')]] })
    await driver.advance('1h')
    expect(await driver.deadLetters()).toEqual([])
  })

  test('a long run of held records is released in order', async () => {
    await using driver = await start({ contiguous: { first: 0 } })
    const versions = Array.from({ length: 303 }, (_, at) => at)
    await driver.sendAll(...versions.toReversed())
    expect(driver.read(output)).toEqual(versions)
  })

  test('versions past 2^53 are contiguous too', async () => {
    await using driver = await start({ contiguous: { first: 2n ** 53n - 1n } })
    const versions = [-1n, 0n, 1n, 2n].map((step) => String(2n ** 53n + step))
    await driver.sendAll(...versions.toReversed())
    expect(driver.read(output)).toEqual(versions)
  })

  test('after the wait, held records are dead letters, which pass once the gap is filled', async () => {
    await using driver = await start({ contiguous: { maxWait: '1m' } })
    await driver.sendAll(1, 4, 3)
    await driver.advance('1m')
    expect(await driver.deadLetters()).toEqual([])
    await driver.advance('1s')
    expect((await driver.deadLetters()).map(({ code, value }) => `${code} ${value}`)).toEqual([
      'VERSION_GAP 3',
      'VERSION_GAP 4',
    ])
    await driver.sendAll(2)
    await driver.admin.redrive({})
    expect(driver.read(output)).toEqual([1, 2, 3, 4])
    expect((await driver.admin.reconcile()).imbalances).toEqual([])
  })

  test('a record that times out again keeps its count of attempts, and flush gives up its gap', async () => {
    await using driver = await start({ contiguous: { maxWait: '1m' } })
    await driver.sendAll(2)
    await driver.advance('2m')
    await driver.admin.redrive({})
    await driver.advance('2m')
    expect(await driver.deadLetters()).toMatchObject([{ attempts: 1 }])
    await driver.admin.redrive({})
    await driver.admin.flush('order', 'k')
    expect(driver.read(output)).toEqual([2])
  })

  test('with release, each gap gets a wait of its own, and what comes too late is stale', async () => {
    await using driver = await start({ contiguous: { maxWait: '1m', onTimeout: 'release' } })
    await driver.sendAll(2, 3)
    await driver.advance('50s')
    await driver.sendAll(6)
    await driver.advance('50s')
    expect(driver.read(output)).toEqual([2, 3])
    await driver.advance('20s')
    await driver.sendAll(1)
    expect(driver.read(output)).toEqual([6])
    expect(driver.dropped()).toEqual({ stale: 1 })
  })

  test('a filled gap does not cut short the wait of the next', async () => {
    await using driver = await start({ contiguous: { maxWait: '1m' } })
    await driver.sendAll(2)
    await driver.advance('50s')
    await driver.sendAll(4, 1)
    await driver.advance('50s')
    await driver.sendAll(3)
    expect(driver.read(output)).toEqual([1, 2, 3, 4])
  })

  test('past the bound an early record is dead-lettered, and the one that fills the gap still passes', async () => {
    await using driver = await start({ contiguous: { maxHeld: 2 } })
    await driver.sendAll(2, 3, 4, 1)
    expect(driver.read(output)).toEqual([1, 2, 3])
    expect(await driver.deadLetters()).toMatchObject([{ code: 'TOO_MANY_HELD' }])
  })

  test('under hold-key, a released record that fails keeps the rest of its run, and later input, behind it', async () => {
    let bad = 3
    const fragile = (version) => (version === bad ? version.no.field : version)
    await using driver = await start({ contiguous: true }, { onError: 'hold-key' }, fragile)
    await driver.sendAll(5, 4, 3, 2, 1, 7, 6)
    expect(driver.read(output)).toEqual([1, 2])
    bad = 4
    await driver.admin.redrive({})
    expect(driver.read(output)).toEqual([3])
    bad = 0
    await driver.admin.redrive({})
    expect(driver.read(output)).toEqual([4, 5, 6, 7])
    expect((await driver.admin.reconcile()).imbalances).toEqual([])
  })

  test('under hold-key, what timed out goes before the record that came late', async () => {
    await using driver = await start({ contiguous: { maxWait: '1m' } }, { onError: 'hold-key' })
    await driver.sendAll(1, 3, 4)
    await driver.advance('2m')
    await driver.sendAll(2, 5)
    expect(await driver.admin.redrive({})).toMatchObject({ redriven: 1 })
    expect(driver.read(output)).toEqual([1, 2, 3, 4, 5])
    expect((await driver.admin.reconcile()).imbalances).toEqual([])
  })
})

describe('deltas under hold-key', () => {
  test('a gap is not given up while what fills it is parked', async () => {
    let bad = 1
    const fragile = (version) => (version === bad ? version.no.field : version)
    await using driver = await start({ contiguous: { onTimeout: 'release' } }, { onError: 'hold-key' }, fragile)
    await driver.sendAll(3, 1, 2)
    await driver.advance('1h')
    bad = 0
    await driver.admin.redrive({})
    expect(driver.read(output)).toEqual([1, 2, 3])
  })

  test('a record past the bound does not keep out the one that fills the gap', async () => {
    await using driver = await start({ contiguous: { maxHeld: 2 } }, { onError: 'hold-key' })
    await driver.sendAll(2, 3, 4, 1)
    await driver.admin.redrive({})
    expect(driver.read(output)).toEqual([1, 2, 3, 4])
    expect((await driver.admin.reconcile()).imbalances).toEqual([])
  })
})

test('a contiguous key goes on after a year of silence', async () => {
  await using driver = await start({ contiguous: true })
  await driver.sendAll(1, 2)
  await driver.advance('365d')
  await driver.sendAll(3)
  expect(driver.read(output)).toEqual([1, 2, 3])
})

test('a record past the bound keeps its letter, and does not overtake one that holds its key', async () => {
  let bad = 3
  const fragile = (version) => (version === bad ? version.no.field : version)
  await using driver = await start({ contiguous: { maxHeld: 2 } }, { onError: 'hold-key' }, fragile)
  await driver.sendAll(2, 3, 4)
  expect(await driver.admin.redrive({ id: 1 })).toMatchObject({ failed: 1 })
  await driver.sendAll(1)
  await driver.admin.redrive({ id: 1 })
  expect(driver.read(output)).toEqual([1, 2])
  bad = 0
  await driver.admin.redrive({})
  expect(driver.read(output)).toEqual([3, 4])
  expect((await driver.admin.reconcile()).imbalances).toEqual([])
})

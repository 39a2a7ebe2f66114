import { describe, expect, test } from 'vitest'
import { json, store, topic, topology } from '../../index.ts'
import { testDriver } from '../../testing.ts'

const input = topic('input', { value: json() })
const output = topic('output', { value: json() })
const copies = topic('dead', { value: json() })
const CRASH_POINTS = ['before-mysql', 'before-kafka', 'before-kafka-commit', 'after-kafka']

/** Values listed in `bad` fail, until they are taken off it. */
async function start(bad, source = {}, shape = (stream) => stream.groupByKey()) {
  const check = (value) => {
    if ([value.items ?? value].flat().some((each) => bad.includes(each))) throw new Error('Not yet.')
    return value
  }
  const define = (builder) => shape(builder.stream(input, source)).mapValues(check).to(output)
  const driver = await testDriver(topology('job', define, { deadLetterTopic: 'dead' }), { partitions: 1 })
  const sendAll = async (...values) => {
    for (const value of values) await driver.send(input, value, { key: value[0] })
  }
  const expectBalanced = async () => expect((await driver.admin.reconcile()).imbalances).toEqual([])
  return Object.assign(driver, { sendAll, expectBalanced })
}

test('a letter that fails again keeps its id and gets no second copy', async () => {
  const bad = ['a1']
  await using driver = await start(bad)
  await driver.sendAll('a1', 'a2')
  expect(await driver.admin.redrive({})).toEqual({ redriven: 0, failed: 1, waiting: 0, notAsked: 0 })
  expect(await driver.deadLetters()).toMatchObject([{ id: 1, attempts: 1, state: 'open' }])
  bad.length = 0
  expect(await driver.admin.redrive({})).toMatchObject({ redriven: 1, failed: 0 })
  expect(await driver.admin.redrive({})).toMatchObject({ redriven: 0 })
  expect(driver.read(output)).toEqual(['a2', 'a1'])
  expect(driver.read(copies)).toEqual(['a1'])
  expect(await Array.fromAsync(driver.admin.deadLetters({ id: 1 }))).toMatchObject([{ state: 'redriven' }])
  await driver.expectBalanced()
})

test('letters are picked by id, key, code or step, and a patch replaces the value', async () => {
  const bad = ['a1', 'b1', 'c1']
  await using driver = await start(bad)
  await driver.sendAll(...bad)
  await driver.sendBytes(input, '"d1', { key: 'd' })
  bad.length = 0
  await driver.admin.redrive({ key: 'b' })
  await driver.admin.redrive({ id: 4, step: 'input' }, { value: '"d1"' })
  expect(await driver.admin.discard({ id: [3], code: 'THREW' })).toBe(1)
  await driver.admin.redrive({ step: 'mapValues#1' })
  expect(driver.read(output)).toEqual(['b1', 'd1', 'a1'])
  await expect(driver.admin.redrive({ key: 'a' }, { value: '1' })).rejects.toThrow('a patched value needs exactly one')
  await expect(driver.admin.discard({ ids: [1] })).rejects.toThrow('Unrecognized key')
  await driver.expectBalanced()
})

test.each(CRASH_POINTS)('a redrive takes effect once through a crash %s', async (at) => {
  const bad = ['a1']
  await using driver = await start(bad, { onError: 'hold-key' })
  await driver.sendAll('a1', 'a2')
  bad.length = 0
  await driver.crash({ at })
  await driver.admin.redrive({})
  expect(driver.read(output)).toEqual(['a1', 'a2'])
  await driver.expectBalanced()
})

test('a redrive that is asked for while the app is down happens when it is back', async () => {
  const bad = ['a1']
  await using driver = await start(bad)
  await driver.sendAll('a1')
  bad.length = 0
  await driver.crash({ downFor: '1m' })
  expect(await driver.admin.redrive({})).toMatchObject({ redriven: 0, waiting: 1 })
  await driver.advance('1m')
  expect(driver.read(output)).toEqual(['a1'])
})

test('a sealed batch keeps its id, and does not go through its step again', async () => {
  const bad = ['a2']
  await using driver = await start(bad, {}, (stream) =>
    stream.groupByKey().batch('pairs', { maxWait: '1h', maxSize: 2, id: String }),
  )
  await driver.sendAll('a1', 'a2')
  const [letter] = await driver.deadLetters()
  bad.length = 0
  await driver.admin.redrive({})
  expect(driver.read(output)).toEqual([JSON.parse(letter.value)])
  await driver.expectBalanced()
})

test('a punctuator that failed is fired again, and a patch that is no stored value is refused', async () => {
  const bad = ['rang']
  const ring = (context) => context.forward('rang')
  const alarm = {
    stores: [store('none')],
    process: ({ value }, context) => (value === 'a1' ? context.schedule('ring', '1m') : context.release(() => 'rang')),
    punctuators: { keyed: { ring: { fire: ring } } },
  }
  await using driver = await start(bad, {}, (stream) => stream.groupByKey().process('alarm', alarm))
  await driver.sendAll('a1', 'a2')
  await driver.advance('2m')
  bad.length = 0
  await driver.admin.redrive({ id: 1 }, { value: '{oops' })
  await driver.admin.redrive({ id: 2 })
  expect(driver.read(output)).toEqual(['rang'])
  expect(await driver.deadLetters()).toMatchObject([{ id: 1, code: 'UNDECODABLE' }])
  await driver.expectBalanced()
})

describe('hold-key', () => {
  test('parks the key alone, after a groupBy and across a crash, and releases it in order', async () => {
    const bad = ['a2', 'a4']
    await using driver = await start(bad, { onError: 'hold-key' }, (stream) =>
      stream.groupBy('by-letter', (value) => value[0]),
    )
    await driver.sendAll('a1', 'a2', 'a3', 'b1')
    await driver.crash()
    await driver.sendAll('a4', 'a5')
    expect(driver.read(output)).toEqual(['a1', 'b1'])
    expect((await driver.admin.reconcile()).steps).toContainEqual(
      expect.objectContaining({ step: 'by-letter', waiting: 3 }),
    )
    bad.shift()
    await driver.admin.redrive({})
    await driver.sendAll('a6')
    expect(driver.read(output)).toEqual(['a2', 'a3'])
    await driver.admin.discard({ key: 'a' })
    await driver.sendAll('a7')
    expect(driver.read(output)).toEqual(['a5', 'a6', 'a7'])
    expect(driver.read(copies)).toEqual(['a2', 'a4'])
    await driver.expectBalanced()
  })

  test('keeps order over more parked records than a task takes at once', async () => {
    const bad = ['a0']
    await using driver = await start(bad, { onError: 'hold-key' })
    const values = Array.from({ length: 4500 }, (_, at) => `a${at}`)
    await driver.crash({ downFor: '1s' })
    await driver.sendAll(...values)
    await driver.advance('1s')
    bad.length = 0
    await driver.crash({ at: 'after-kafka' })
    await driver.admin.redrive({})
    expect(driver.read(output)).toEqual(values)
  })
})

test('stop reads nothing past a failure until its letter is dealt with', async () => {
  const bad = ['b1', 'd1']
  await using driver = await start(bad, { onError: 'stop' })
  await driver.crash({ downFor: '1s' })
  await driver.sendAll('a1', 'b1', 'c1', 'd1', 'e1')
  await driver.advance('1s')
  await driver.crash()
  expect(driver.read(output)).toEqual(['a1'])
  expect((await driver.admin.reconcile()).inputs).toEqual([{ topic: 'input', read: 2, skipped: 0, unread: 3 }])
  bad.shift()
  await driver.admin.redrive({})
  expect(driver.read(output)).toEqual(['b1', 'c1'])
  await driver.admin.discard({})
  expect(driver.read(output)).toEqual(['e1'])
  await driver.expectBalanced()
})

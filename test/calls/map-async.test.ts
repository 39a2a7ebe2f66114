import { expect, test } from 'vitest'
import { dependency, RecordError, topology } from '../../index.ts'
import { testDriver } from '../../testing.ts'
import { CRASH_POINTS } from '../topology/fixtures.ts'
import { A, B, calling, FAIL, HANG, input, ONE_TASK, output, Remote, waitingIn } from './remote.ts'

test('a key has one call at a time, and a slow key holds up no other', async () => {
  const remote = new Remote()
  remote.behave = remote.hold
  await using driver = await testDriver(calling(remote), ONE_TASK)
  for (const value of ['a1', 'a2', 'b1', 'b2']) await driver.send(input, value, { key: value[0] })
  expect(remote.values).toEqual(['a1', 'b1'])
  for (const value of ['b1', 'b2']) await remote.answer(driver, value)
  expect(driver.read(output)).toEqual(['b1', 'b2'])
  expect(await waitingIn(driver, 'call')).toBe(2)
  for (const value of ['a1', 'a2']) await remote.answer(driver, value)
  expect(driver.read(output)).toEqual(['a1', 'a2'])
  expect(await waitingIn(driver, 'call')).toBe(0)
})

test('on a plain stream, records of one key and of none are called side by side, up to the concurrency', async () => {
  const remote = new Remote()
  remote.behave = remote.hold
  const via = dependency('remote', { concurrency: 3 })
  const job = topology('job', (builder) => builder.stream(input).mapAsync('call', remote.call, { via }).to(output))
  await using driver = await testDriver(job, ONE_TASK)
  for (const [value, key] of [
    [1, 'a'],
    [2, 'a'],
    [3, null],
    [4, null],
  ])
    await driver.send(input, value, { key })
  expect(remote.values).toEqual([1, 2, 3])
  await remote.answer(driver, 3)
  expect(remote.values).toEqual([1, 2, 3, 4])
  expect(driver.readRecords(output)).toMatchObject([{ key: null, value: 3 }])
})

test.each(CRASH_POINTS.flatMap((at) => [0, 1].map((skip) => ({ at, skip }))))(
  'a crash $at, after $skip checkpoints, gives one result under one idempotency key',
  async (crash) => {
    const remote = new Remote()
    await using driver = await testDriver(calling(remote))
    await driver.crash(crash)
    await driver.send(input, 'x', A)
    await driver.send(input, 'y', A)
    expect(driver.read(output)).toEqual(['x', 'y'])
    expect(new Set(remote.calls.map(({ value, idempotencyKey }) => `${value} ${idempotencyKey}`)).size).toBe(2)
    expect(new Set(remote.calls.map(({ idempotencyKey }) => idempotencyKey)).size).toBe(2)
    expect(await waitingIn(driver, 'call')).toBe(0)
  },
)

test('nothing is called before it is durable', async () => {
  const remote = new Remote()
  await using driver = await testDriver(calling(remote))
  await driver.crash({ at: 'before-mysql', downFor: '1m' })
  await driver.send(input, 'x', A)
  expect(remote.calls).toEqual([])
  await driver.advance('1m')
  expect(remote.values).toEqual(['x'])
})

test('a record comes back from MySQL as it went in, and a late result of the old owner is ignored', async () => {
  const remote = new Remote()
  const { promise: late, resolve } = Promise.withResolvers()
  remote.behave = () => late
  const via = dependency('remote')
  const rich = { when: new Date(5), big: 2n ** 70n, text: 'tab\tand\nline' }
  const job = topology('job', (builder) =>
    builder
      .stream(input)
      .mapValues(() => rich)
      .mapAsync('call', remote.call, { via })
      .to(output),
  )
  await using driver = await testDriver(job, ONE_TASK)
  const record = {
    key: 'Hà\n',
    timestamp: 7,
    headers: [
      ['bytes', Buffer.from([0, 255])],
      ['none', null],
    ],
  }
  await driver.send(input, 0, record)
  remote.behave = () => 'new'
  await driver.crash()
  resolve('old')
  await driver.advance('1ms')
  expect(remote.calls).toMatchObject([{ value: rich, signal: { aborted: true } }, { value: rich }])
  expect(driver.readRecords(output)).toMatchObject([{ ...record, value: 'new' }])
})

test('retries back off, survive a crash and keep the order, until the attempts run out', async () => {
  const remote = new Remote()
  remote.behave = (value) => (value === 'bad' ? FAIL() : value)
  await using driver = await testDriver(calling(remote, { retry: { attempts: 3, backoff: ['10s', '1m'] } }))
  for (const value of ['bad', 'next']) await driver.send(input, value, A)
  await driver.crash()
  await driver.advance('4999ms')
  expect(remote.calls).toHaveLength(1)
  await driver.advance('5002ms')
  await driver.crash()
  await driver.advance('4s')
  expect(remote.calls.map(({ attempt }) => attempt)).toEqual([1, 2])
  await driver.advance('17s')
  expect(remote.values).toEqual(['bad', 'bad', 'bad', 'next'])
  expect(await driver.deadLetters()).toMatchObject([
    { step: 'call', code: 'CALL_FAILED', error: 'All 3 attempts failed, the last with: Down.' },
  ])
  expect(await waitingIn(driver, 'call')).toBe(0)
})

test('the timeout starts with the call and aborts its signal', async () => {
  const remote = new Remote()
  remote.behave = HANG
  await using driver = await testDriver(
    calling(remote, { concurrency: 1, timeout: '5s', retry: { attempts: 1 } }),
    ONE_TASK,
  )
  await driver.send(input, 1, A)
  await driver.send(input, 2, B)
  await driver.advance('9s')
  expect(remote.calls.map(({ signal }) => signal.reason?.code)).toEqual(['CALL_TIMEOUT', undefined])
  expect(await driver.deadLetters()).toMatchObject([{ error: expect.stringContaining('within 5000 ms') }])
})

test('a permanent error is a dead letter at once, and only a patched redrive has a new idempotency key', async () => {
  const remote = new Remote()
  remote.behave = (value) => (value === 'bad' ? FAIL() : value)
  await using driver = await testDriver(calling(remote, { permanent: () => true }))
  await driver.send(input, 'bad', A)
  await driver.admin.redrive({})
  const [letter, ...others] = await driver.deadLetters()
  expect([letter, others]).toMatchObject([{ code: 'CALL_REFUSED', error: 'Down.', attempts: 1 }, []])
  await driver.admin.redrive({ id: letter.id }, { value: '"mended"' })
  expect(driver.read(output)).toEqual(['mended'])
  const [first, again, patched] = remote.calls.map(({ idempotencyKey }) => idempotencyKey)
  expect([again === first, patched === first]).toEqual([true, false])
  expect(await waitingIn(driver, 'call')).toBe(0)
})

test.each([
  ['a RecordError', () => Promise.reject(new RecordError('UNKNOWN_SKU', 'No.')), 'UNKNOWN_SKU'],
  ['a result that cannot be stored', () => new (class Reply {})(), 'VALUE_NOT_STORABLE'],
])('%s is not tried again', async (_, behave, code) => {
  const remote = Object.assign(new Remote(), { behave })
  await using driver = await testDriver(calling(remote))
  await driver.send(input, 1, A)
  expect(await driver.deadLetters()).toMatchObject([{ code, value: Buffer.from('1') }])
})

test('if a later step throws, the result is the dead letter, and its redrive makes no call', async () => {
  const remote = new Remote()
  let broken = true
  const then = (result) => {
    result.n++
    return broken ? FAIL() : result
  }
  await using driver = await testDriver(calling(remote, {}, { then }))
  await driver.send(input, { n: 1 }, A)
  broken = false
  await driver.admin.redrive({})
  expect(driver.read(output)).toEqual([{ n: 2 }])
  expect(remote.calls).toHaveLength(1)
  expect(await waitingIn(driver, 'call')).toBe(0)
})

test.each(['hold-key', 'stop'])('with %s, a redrive keeps the order of what was pending behind it', async (onError) => {
  const remote = new Remote()
  remote.behave = FAIL
  await using driver = await testDriver(calling(remote, { retry: { attempts: 2 } }, { source: { onError } }), ONE_TASK)
  for (const value of [1, 2, 3]) await driver.send(input, value, A)
  await driver.advance('1m')
  await driver.send(input, 4, A)
  await driver.crash()
  expect(remote.values).toEqual([1, 1])
  remote.behave = (value) => value
  await driver.admin.redrive({})
  expect(driver.read(output)).toEqual([1, 2, 3, 4])
  expect(await waitingIn(driver, 'call')).toBe(0)
})

test('at maxPending a partition pauses, and the others go on', async () => {
  const remote = new Remote()
  remote.behave = (value) => (value < 10 ? remote.hold(value) : value)
  await using driver = await testDriver(calling(remote, {}, { step: { maxPending: 2 } }), {
    ...ONE_TASK,
    partitions: 2,
  })
  for (const value of [1, 2, 3, 4]) await driver.send(input, value, A)
  await driver.send(input, 10, { key: 'd' })
  expect(driver.read(output)).toEqual([10])
  expect(await waitingIn(driver, 'call')).toBe(2)
  for (const value of [1, 2, 3, 4]) await remote.answer(driver, value)
  expect(driver.read(output)).toEqual([1, 2, 3, 4])
})

test('a full step holds back the calls of the one before it', async () => {
  const [first, second] = [new Remote(), new Remote()]
  second.behave = second.hold
  const job = topology('job', (builder) => {
    builder
      .stream(input)
      .groupByKey()
      .mapAsync('first', first.call, { via: dependency('first') })
      .mapAsync('second', second.call, { via: dependency('second'), maxPending: 1 })
  })
  await using driver = await testDriver(job, ONE_TASK)
  await driver.crash({ downFor: '1s' })
  for (const value of [1, 2, 3]) await driver.send(input, value, A)
  await driver.advance('1s')
  expect(first.values).toEqual([1])
  for (const value of [1, 2, 3]) await second.answer(driver, value)
  expect([await waitingIn(driver, 'first'), await waitingIn(driver, 'second')]).toEqual([0, 0])
})

test('the driver waits for a call that takes real time', async () => {
  const remote = new Remote()
  remote.behave = (value) => new Promise((resolve) => setTimeout(resolve, 20, value))
  await using driver = await testDriver(calling(remote), { callWait: '20s' })
  await driver.send(input, 1, A)
  expect(driver.read(output)).toEqual([1])
})

test.each([
  [() => dependency('erp', { concurrency: 0 }), 'concurrency is 0'],
  [() => dependency('erp', { concurrency: { min: 9, max: 2, slow: '1s', fast: '1ms' } }), 'concurrency.max is 2'],
  [() => dependency('erp', { retry: { backoff: ['1m', '1s'] } }), 'the first wait, then the longest'],
  [() => dependency('erp', { breaker: { failureRate: 30 } }), 'breaker.failureRate is 30'],
  [() => dependency('erp', { timeout: 5000 }), 'timeout is 5000'],
  [() => calling(new Remote(), {}, { step: { via: { name: 'erp' } } }), 'must come from dependency()'],
  [
    () =>
      topology('job', (builder) => {
        const stream = builder.stream(input)
        for (const name of ['one', 'two']) stream.mapAsync(name, async () => 1, { via: dependency('erp') })
      }),
    'two dependencies named "erp"',
  ],
])('a bad option is named: %#', (define, message) => {
  expect(define).toThrow(message)
})

test.each([false, true])('records behind a failing key do not fill maxPending (crash: %s)', async (crashes) => {
  const remote = new Remote()
  remote.behave = (value) => (value === 'bad' ? FAIL() : value)
  await using driver = await testDriver(calling(remote, {}, { step: { maxPending: 3 } }), ONE_TASK)
  for (let count = 0; count < 10; count++) await driver.send(input, 'bad', A)
  if (crashes) await driver.crash()
  await driver.send(input, 'good', B)
  expect(driver.read(output)).toEqual(['good'])
  expect(await waitingIn(driver, 'call')).toBe(10)
})

test('a redrive waits for room in the queue, and then goes on', async () => {
  const remote = new Remote()
  remote.behave = () => Promise.reject(new RecordError('NO', 'Refused.'))
  await using driver = await testDriver(calling(remote, { timeout: '1h' }, { step: { maxPending: 1 } }), ONE_TASK)
  await driver.send(input, 'first', A)
  remote.behave = remote.hold
  await driver.send(input, 'second', B)
  expect(await driver.admin.redrive({})).toMatchObject({ redriven: 0, waiting: 1 })
  expect(await waitingIn(driver, 'call')).toBe(1)
  for (const value of ['second', 'first']) await remote.answer(driver, value)
  expect(driver.read(output)).toEqual(['second', 'first'])
})

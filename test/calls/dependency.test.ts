import { expect, test } from 'vitest'
import { Concurrency } from '../../runtime/calls/concurrency.ts'
import { testDriver } from '../../testing.ts'
import { calling, FAIL, HANG, input, ONE_TASK, output, Remote } from './remote.ts'

const retry = { attempts: 3, backoff: ['1s', '1s'] }
const breaker = { minCalls: 4, openFor: '10s', probes: 2 }

async function sendKeys(driver, count, prefix = 'k') {
  for (let at = 0; at < count; at++) await driver.send(input, `${prefix}${at}`, { key: `${prefix}${at}` })
}

test('an outage opens the breaker, lets only trial calls through and uses up no attempts', async () => {
  const remote = Object.assign(new Remote(), { behave: FAIL })
  await using driver = await testDriver(calling(remote, { retry, breaker }), ONE_TASK)
  await sendKeys(driver, 10)
  await driver.advance('9s')
  expect(remote.calls).toHaveLength(4)
  await driver.advance('10m')
  expect(remote.calls).toHaveLength(4 + 2 * 60)
  remote.behave = (value) => value
  await driver.advance('11s')
  expect(driver.read(output)).toHaveLength(10)
  expect(await driver.deadLetters()).toEqual([])
})

test('without a breaker, the same outage makes dead letters', async () => {
  const remote = Object.assign(new Remote(), { behave: FAIL })
  await using driver = await testDriver(calling(remote, { retry, breaker: false }), ONE_TASK)
  await sendKeys(driver, 10)
  await driver.advance('1m')
  expect(await driver.deadLetters()).toHaveLength(10)
})

test('an outage under thin traffic opens it too', async () => {
  const remote = Object.assign(new Remote(), { behave: FAIL })
  await using driver = await testDriver(calling(remote), ONE_TASK)
  await sendKeys(driver, 4)
  await driver.advance('1h')
  expect(await driver.deadLetters()).toEqual([])
})

test('a share of failures opens it, and permanent errors do not count', async () => {
  const remote = new Remote()
  remote.behave = (value) => (/[13579]$/.test(value) ? Promise.reject(value) : value)
  const options = { retry, breaker: { ...breaker, failureRate: 0.3 }, permanent: (error) => error.startsWith('p') }
  await using driver = await testDriver(calling(remote, options), ONE_TASK)
  await sendKeys(driver, 10, 'p')
  expect(remote.calls).toHaveLength(10)
  await driver.advance('1m')
  await sendKeys(driver, 10)
  expect(remote.calls).toHaveLength(14)
})

test.each([
  ['fails', FAIL],
  ['hangs', HANG],
])('one key that always %s does not open it', async (_, misbehave) => {
  const remote = new Remote()
  remote.behave = (value) => (value === 'bad' ? misbehave() : value)
  const options = { timeout: '100ms', retry: { attempts: 1000, backoff: ['10ms', '10ms'] }, breaker }
  await using driver = await testDriver(calling(remote, options), ONE_TASK)
  await driver.send(input, 'bad', { key: 'bad' })
  await driver.advance(misbehave === HANG ? '101ms' : '1ms')
  for (let round = 0; round < 10; round++) {
    await sendKeys(driver, 1)
    expect(driver.read(output)).toEqual(['k0'])
    await driver.advance('1s')
  }
  expect(remote.calls.length).toBeGreaterThan(80)
})

test('a key that always fails does not keep it from closing, even as the only trial call', async () => {
  const remote = Object.assign(new Remote(), { behave: FAIL })
  await using driver = await testDriver(calling(remote, { retry, breaker: { ...breaker, probes: 1 } }), ONE_TASK)
  await sendKeys(driver, 5)
  remote.behave = (value) => (value === 'k0' ? FAIL() : value)
  await driver.advance('1m')
  expect(driver.read(output).sort()).toEqual(['k1', 'k2', 'k3', 'k4'])
  expect(await driver.deadLetters()).toMatchObject([{ key: Buffer.from('k0') }])
})

test('concurrency follows most calls, not the slowest', () => {
  const concurrency = new Concurrency({ min: 5, max: 50, slow: 200, fast: 50 })
  const after = (timeOf) => {
    for (let call = 0; call < 500; call++) concurrency.record(timeOf(call))
    return concurrency.limit
  }
  expect(after(() => 100)).toBe(5)
  expect(after((call) => (call % 5 === 0 ? 30_000 : 10))).toBe(50)
  expect(after(() => 100)).toBe(50)
  expect(after(() => 300)).toBe(5)
})

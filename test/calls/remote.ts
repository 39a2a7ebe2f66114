import { dependency, json, topic, topology } from '../../index.ts'

export const input = topic('input', { value: json() })
export const output = topic('output', { value: json() })
export const A = { key: 'a' }
export const B = { key: 'b' }
/** A call that waits for the test is left in flight at once. */
export const ONE_TASK = { partitions: 1, callWait: '1ms' } as const

export const HANG = () => new Promise(() => {})
export function FAIL() {
  throw new Error('Down.')
}

/** Logs each call, and answers as `behave` says. By default it echoes. */
export class Remote {
  readonly calls = []
  behave = (value, _call) => value
  readonly #held = new Map()

  readonly call = async (value, call) => {
    const { key, idempotencyKey, attempt, signal } = call
    this.calls.push({ value, key, idempotencyKey, attempt, signal })
    return this.behave(value, call)
  }

  /** As `behave`, keeps each call in flight until `answer`. */
  readonly hold = (value) => new Promise((resolve) => this.#held.set(value, resolve))

  get values() {
    return this.calls.map(({ value }) => value)
  }

  async answer(driver, value) {
    this.#held.get(value)(value)
    await driver.advance('1ms')
  }
}

export function calling(remote, options = {}, { source = {}, step = {}, then = (value) => value } = {}) {
  const via = dependency('remote', options)
  return topology('job', (builder) =>
    builder
      .stream(input, source)
      .groupByKey()
      .mapAsync('call', remote.call, { via, ...step })
      .mapValues(then)
      .to(output),
  )
}

export async function waitingIn(driver, step) {
  const { steps, imbalances } = await driver.admin.reconcile()
  if (imbalances.length > 0) throw new Error(imbalances.join(' '))
  return steps.find((each) => each.step === step).waiting
}

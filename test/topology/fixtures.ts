import { type GroupedStream, json, type Stream, type Topology, topic, topology } from 'millrace'
import type { TestDriver } from 'millrace/testing'

export const input = topic('input', { value: json<unknown>() })
export const numbers = topic('input', { value: json<number>() })
export const output = topic('output', { value: json<unknown>() })

export const CRASH_POINTS = ['before-mysql', 'before-kafka', 'before-kafka-commit', 'after-kafka'] as const

/** From `numbers` to `output`. */
export function pipeline(steps: (stream: Stream<number>) => Stream<unknown> | GroupedStream<unknown>): Topology {
  return topology('test', (builder) => steps(builder.stream(numbers)).to(output))
}

export async function deadCodes(driver: TestDriver): Promise<string[]> {
  return (await driver.deadLetters()).map(({ code }) => code)
}

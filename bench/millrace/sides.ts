import type { Builder, GroupedStream } from 'millrace'
import { isRight } from '../input/event-times.ts'
import { parsedInput } from './topics.ts'

/** The input's order ids, as two streams. */
export function sides(builder: Builder, parts: number): Record<'left' | 'right', GroupedStream<string>> {
  return builder
    .stream(parsedInput)
    .groupByKey()
    .mapValues(({ order_id }) => order_id)
    .split({ right: (id) => isRight(id, parts), left: () => true })
}

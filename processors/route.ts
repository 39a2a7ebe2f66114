import { RecordError } from '../core/errors.ts'
import { type OfRecord, type Operator, synchronous } from './operator.ts'

/** It has an outlet for each topic, under the topic's name. */
export function route(topics: readonly string[], choose: OfRecord<string | { readonly name: string }>): Operator {
  const known = new Set(topics)
  return (record, flow) => {
    const choice = synchronous(choose(record.value, record.key, record))
    const name = typeof choice === 'string' ? choice : choice?.name
    if (!known.has(name)) {
      throw new RecordError('UNKNOWN_TOPIC', `The callback chose ${JSON.stringify(name)}, which route() was not given.`)
    }
    flow.forward(record, name)
  }
}

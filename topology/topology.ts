import { z } from 'zod'
import { TopologyError } from '../core/errors.ts'
import { callback, checkOptions, identifier } from '../core/options.ts'
import { topicName } from '../core/topic.ts'
import { type Builder, builderOf } from './builder.ts'
import { DESCRIBE_FORMATS, type DescribeFormat, describe } from './describe.ts'
import { Graph } from './graph.ts'
import { type Stage, splitIntoStages } from './stage.ts'
import { validate } from './validate.ts'

export interface TopologyOptions {
  /** Dead letters are always kept in MySQL. This topic gets a copy of each, with the cause in headers. */
  readonly deadLetterTopic?: string
}

export interface Topology {
  readonly name: string
  /** For Millrace's own use. Its shape may change in any release. */
  readonly stages: readonly Stage[]
  readonly deadLetterTopic: string | undefined
  describe(format?: DescribeFormat): string
}

const topologyOptions = z.strictObject({ name: identifier, define: callback, deadLetterTopic: topicName.optional() })

/** Runs `define` once, then checks and freezes what it built. The name identifies the app's group and state. */
export function topology(name: string, define: (builder: Builder) => void, options: TopologyOptions = {}): Topology {
  const { deadLetterTopic } = checkOptions('topology()', topologyOptions, { ...options, name, define })
  const graph = new Graph()
  const result: unknown = define(builderOf(graph))
  if (result instanceof Promise) {
    result.catch(() => {})
    throw new TopologyError('ASYNC_TOPOLOGY', `The function that defines topology "${name}" must not be async.`)
  }
  const stages = splitIntoStages(graph.freeze())
  validate(name, stages, deadLetterTopic)
  const parts = { name, stages, deadLetterTopic }
  return Object.freeze({
    ...parts,
    describe: (format = 'text') => describe(parts, checkOptions('describe()', z.enum(DESCRIBE_FORMATS), format)),
  })
}

export function isTopology(value: unknown): value is Topology {
  const { name, stages, describe } = Object(value)
  return typeof name === 'string' && Array.isArray(stages) && typeof describe === 'function'
}

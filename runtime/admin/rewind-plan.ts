import { z } from 'zod'
import { ConfigError } from '../../core/errors.ts'
import { checkOptions } from '../../core/options.ts'
import { TIME_RULE, timeOption } from '../../core/time.ts'
import type { TaskRow } from '../../state/backend.ts'
import { nameOf } from '../transport-errors.ts'
import { kafkaOf, type Servers } from './admin-host.ts'
import { type ChangeOptions, changeShape } from './change.ts'
import { type InputPartition, storedOffsets } from './input-partitions.ts'

export interface RewindOptions extends Pick<ChangeOptions, 'confirm'> {
  /** A time is that of the records' timestamps. A partition that has not got that far stays where it is. */
  readonly to: 'earliest' | { readonly time: Date | number | string } | { readonly offset: number }
  readonly state: 'keep' | 'clear'
  /** By default every topic that the app reads, and all its partitions. An offset needs a single one. */
  readonly topic?: string
  readonly partition?: number
  /** Changes nothing, and works on a running app too. */
  readonly dryRun?: boolean
}

export interface Move extends InputPartition {
  readonly from: number
  readonly to: number
}

export interface Rewind {
  readonly moves: readonly Pick<Move, 'topic' | 'partition' | 'from' | 'to'>[]
  /** What will be read and sent again, in sentences. */
  readonly statement: readonly string[]
}

const rewindShape = changeShape.extend({
  to: z.union(
    [z.literal('earliest'), z.strictObject({ time: timeOption }), z.strictObject({ offset: z.int().min(0) })],
    `must be "earliest", an offset, or ${TIME_RULE}`,
  ),
  state: z.enum(['keep', 'clear']),
  topic: z.string().optional(),
  partition: z.int().min(0).optional(),
  dryRun: z.boolean().default(false),
})

export type CheckedRewind = z.output<typeof rewindShape>

export function checkRewind(options: RewindOptions): CheckedRewind {
  return checkOptions('rewind()', rewindShape, options)
}

function refuse(message: string): never {
  throw new ConfigError('BAD_REWIND', message)
}

function choose(inputs: readonly InputPartition[], { to, state, topic, partition }: CheckedRewind): InputPartition[] {
  const own = inputs.filter(({ internal }) => !internal)
  const chosen = own.filter(
    (each) => (topic ?? each.topic) === each.topic && (partition ?? each.partition) === each.partition,
  )
  const widths = [...Map.groupBy(own, (each) => each.topic)].map(
    ([name, { length }]) => `"${name}" (0 to ${length - 1})`,
  )
  const reads = `The app reads ${widths.join(', ') || 'no topic that exists'}.`
  if (chosen.length === 0) refuse(`No input has that topic and partition. ${reads}`)
  if (typeof to === 'object' && 'offset' in to && chosen.length > 1) {
    refuse(`An offset belongs to one partition, so name it, and the topic if there are several. ${reads}`)
  }
  if (state === 'clear' && chosen.length < own.length) {
    refuse('All state is cleared together, so all input must be rewound with it. Name no topic or partition.')
  }
  return chosen
}

export async function planMoves(
  servers: Servers,
  inputs: readonly InputPartition[],
  rows: readonly TaskRow[],
  options: CheckedRewind,
): Promise<Move[]> {
  const transport = kafkaOf(servers)
  const { to } = options
  const chosen = choose(inputs, options)
  const firsts = await transport.listOffsets(chosen, 'earliest')
  const targets = to === 'earliest' ? firsts : 'time' in to ? await transport.listOffsets(chosen, to.time) : [to.offset]
  const stored = await storedOffsets(servers, rows, chosen)
  const moves: Move[] = []
  for (const [at, input] of chosen.entries()) {
    const from = stored[at]
    if (from === undefined) refuse(`Topic "${input.topic}" was created anew. See "millrace resolve".`)
    if (typeof to === 'object' && 'offset' in to && (to.offset < firsts[at] || to.offset > from)) {
      refuse(`The app can go back to offsets ${firsts[at]} to ${from} of ${nameOf(input)}, and not to ${to.offset}.`)
    }
    // A table that is cleared needs all of its topic again.
    moves.push({
      ...input,
      from,
      to: Math.min(from, input.table && options.state === 'clear' ? firsts[at] : targets[at]),
    })
  }
  return moves
}

import { z } from 'zod'
import { ConfigError } from '../../core/errors.ts'
import { checkOptions } from '../../core/options.ts'
import { nameOf } from '../transport-errors.ts'
import { type AdminHost, kafkaOf } from './admin-host.ts'
import { type Change, type ChangeOptions, change, changeShape } from './change.ts'
import { inputPartitions, storedOffsets } from './input-partitions.ts'
import { pick } from './locate.ts'
import { sendCommands } from './send-commands.ts'

export interface SkipOptions extends ChangeOptions {
  /** Needed if the app reads several, internal ones apart. */
  readonly topic?: string
  readonly partition: number
  /** The offset to go on from. `next` skips one offset, and `latest` all that there are now. */
  readonly to: number | 'next' | 'latest'
}

const skipShape = changeShape.extend({
  topic: z.string().optional(),
  partition: z.int().min(0),
  to: z.union([z.int().min(0), z.enum(['next', 'latest'])], 'must be an offset, "next" or "latest"'),
})

function refuse(message: string): never {
  throw new ConfigError('BAD_SKIP', message)
}

export async function skip(host: AdminHost, options: SkipOptions): Promise<Change> {
  const { topic: named, partition, to } = checkOptions('skip()', skipShape, options)
  const transport = kafkaOf(host)
  const topics = host.outline.flatMap(({ inputs }) => inputs).filter(({ internal }) => !internal || named !== undefined)
  const { name: topic } = pick(
    topics.map((input) => ({ name: input.topic })),
    'input topic',
    named,
  )
  const input = (await inputPartitions(transport, host.outline)).find(
    (each) => each.topic === topic && each.partition === partition,
  )
  if (!input) refuse(`Topic "${topic}" has no partition ${partition}.`)
  const [from] = await storedOffsets(host, await host.backend.readTasks(), [input])
  if (from === undefined) refuse(`Topic "${topic}" was created anew. See "millrace resolve".`)
  const [end] = await transport.listOffsets([input], 'latest')
  const offset = to === 'next' ? from + 1 : to === 'latest' ? end : to
  if (offset <= from || offset > end)
    refuse(`The app is at offset ${from} of ${nameOf(input)}, which ends at ${end}, so it cannot skip to ${offset}.`)
  const statement = [
    `Skips offsets ${from} to ${offset - 1} of ${nameOf(input)}, less any that are read meanwhile.`,
    'Their records are not processed, and do not become dead letters. "millrace reconcile" counts them as skipped.',
  ]
  return change(host, 'skip', statement, options, () =>
    sendCommands(host, [{ kind: 'reopen', stage: input.stage, partition, skip: { topic, from, to: offset } }]),
  )
}

import { z } from 'zod'
import { mergeSorted } from '../../core/merge-sorted.ts'
import { checkOptions } from '../../core/options.ts'
import { timeOption } from '../../core/time.ts'
import { partitionsOf } from '../plan.ts'
import { type OffsetRange, readRange } from '../read-range.ts'
import { findTopics } from '../setup/find-topics.ts'
import type { Transport } from '../transport.ts'
import type { Line } from './replay.ts'

const NO_BYTES = Buffer.alloc(0)

const rangeShape = z
  .object({
    from: z.preprocess((given) => (/^\s*earliest\s*$/i.test(String(given)) ? 0 : given), timeOption),
    to: timeOption.optional(),
  })
  .refine(({ from, to = Infinity }) => from < to, { path: ['to'], message: 'must be after --from' })

/** Fixes the offsets of a time range. Each call of the result reads them again, merged by timestamp, with no group. */
export async function topicLines(
  transport: Transport,
  topic: string,
  range: { from?: string; to?: string },
): Promise<() => AsyncIterable<Line>> {
  const { from, to } = checkOptions('replay', rangeShape, range)
  const [{ info }] = (await findTopics(transport, [topic])).values()
  const partitions = partitionsOf(topic, info.partitions)
  const froms = await transport.listOffsets(partitions, from)
  const tos = await transport.listOffsets(partitions, to ?? 'latest')
  async function* linesOf(offsets: OffsetRange): AsyncGenerator<Required<Line>> {
    for await (const record of readRange(transport, offsets)) {
      yield {
        number: `offset ${record.offset} of partition ${offsets.partition}`,
        bytes: record.value ?? NO_BYTES,
        record,
      }
    }
  }
  const ranges = partitions.map((each, at) => ({ ...each, topicId: info.id, from: froms[at], to: tos[at] }))
  return () => mergeSorted(ranges.map(linesOf), ({ record }) => record.timestamp)
}

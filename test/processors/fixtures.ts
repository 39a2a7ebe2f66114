import type { Processor, Topology } from 'millrace'
import { pipeline } from '../topology/fixtures.ts'

export { CRASH_POINTS, deadCodes, numbers, output, pipeline } from '../topology/fixtures.ts'

export const A = { key: 'a' }
export const B = { key: 'b' }

/** One step named `mine`, between `numbers` and `output`. */
export function running(processor: Processor<number, unknown>): Topology {
  return pipeline((stream) => stream.groupByKey().process('mine', processor))
}

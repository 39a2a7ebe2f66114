import { constants, type NodeGCPerformanceDetail, PerformanceObserver } from 'node:perf_hooks'
import { getHeapStatistics, setFlagsFromString } from 'node:v8'

const LEAST_PERCENT = 70

/**
 * On a large machine V8 lets the heap grow to four times what is live before it collects. This allows a large heap 70%,
 * and a small one `roomBytes`, since it would otherwise be collected several times a second.
 */
export function limitGarbage(roomBytes: number): void {
  const adjust = (): void => {
    const percent = Math.max(LEAST_PERCENT, (100 * roomBytes) / getHeapStatistics().used_heap_size)
    setFlagsFromString(`--heap-growing-percent=${Math.round(percent)}`)
  }
  adjust()
  new PerformanceObserver((list) => {
    const collections = list.getEntries() as unknown as { detail: NodeGCPerformanceDetail }[]
    if (collections.some(({ detail }) => detail.kind === constants.NODE_PERFORMANCE_GC_MAJOR)) adjust()
  }).observe({ type: 'gc' })
}

import { PerformanceObserver } from 'node:perf_hooks'
import { getHeapStatistics, setFlagsFromString } from 'node:v8'

const LEAST_PERCENT = 70

/**
 * On a large machine V8 lets the heap grow to four times what is live before it collects. This allows 70% more, or
 * as much as stays under `ceilingBytes`, since a small heap would otherwise be collected several times a second.
 */
export function limitGarbage(ceilingBytes: number): void {
  const adjust = (): void => {
    const percent = Math.max(LEAST_PERCENT, 100 * (ceilingBytes / getHeapStatistics().used_heap_size - 1))
    setFlagsFromString(`--heap-growing-percent=${Math.round(percent)}`)
  }
  adjust()
  // Minor collections are many, so the figure is fresh when a major one reads it.
  new PerformanceObserver(adjust).observe({ type: 'gc' })
}

import { topology, tumbling, windowStore } from 'millrace'
import { GRACE_MS, WINDOW_MS } from '../input/event-times.ts'
import { textResults, unreadInput } from './topics.ts'

/** Counts records by key and window without reading their values, and emits each window when it has closed. */
export default topology('windowed-count', (builder) => {
  builder
    .stream(unreadInput)
    .groupByKey()
    .window(tumbling(`${WINDOW_MS}ms`), { grace: `${GRACE_MS}ms` })
    .count(windowStore('counts'))
    .final()
    .mapValues(({ start, value }) => `${start} ${value}`)
    .to(textResults)
})

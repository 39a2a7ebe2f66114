import { topology } from 'millrace'
import { GRACE_MS, JOIN_WITHIN_MS, STREAM_PARTS } from '../input/event-times.ts'
import { sides } from './sides.ts'
import { textResults } from './topics.ts'

export default topology('stream-join', (builder) => {
  const { left, right } = sides(builder, STREAM_PARTS)
  left
    .joinStream('pairs', right, (id, other) => `${id} ${other}`, {
      within: `${JOIN_WITHIN_MS}ms`,
      grace: `${GRACE_MS}ms`,
    })
    .to(textResults)
})

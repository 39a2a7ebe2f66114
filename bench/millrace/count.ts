import { type KeyContext, store, topology } from 'millrace'
import { textResults, unreadInput } from './topics.ts'

type Context = KeyContext<string, 'emit'>

const EMIT_EVERY_MS = 1000
/** `waiting` means that the `emit` deadline is set. */
const counts = store<[count: number, emittedAt: number, waiting: boolean]>('counts')

function emit(context: Context, count: number): undefined {
  context.state(counts).set([count, context.now, false])
  context.forward(String(count))
}

function add(context: Context): undefined {
  const cell = context.state(counts)
  const [count, emittedAt, waiting] = cell.get() ?? [0, 0, false]
  const at = emittedAt + EMIT_EVERY_MS
  if (!waiting && at <= context.now) return emit(context, count + 1)
  if (!waiting) context.schedule('emit', { at })
  cell.set([count + 1, emittedAt, true])
}

/**
 * Counts records by key without reading their values. It emits a changed key's count, as decimal text, at most once a
 * second, as Kafka Streams' cache does: at once if the key has been quiet that long, otherwise when the second is up.
 */
export default topology('count', (builder) => {
  builder
    .stream(unreadInput)
    .groupByKey()
    .process<string, 'emit'>('count', {
      stores: [counts],
      process: (_, context) => add(context),
      punctuators: { keyed: { emit: { fire: (context) => emit(context, context.state(counts).get()?.[0] ?? 0) } } },
    })
    .to(textResults)
})

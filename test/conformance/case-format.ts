import { z } from 'zod'

const ms = z.int().min(0)
const separator = z.string()
const aggregate = z.discriminatedUnion('fn', [
  z.strictObject({ fn: z.literal('count') }),
  z.strictObject({ fn: z.literal('reduce-concat'), separator }),
  z.strictObject({
    fn: z.literal('aggregate-concat'),
    initial: z.string(),
    separator,
    mergeSeparator: separator.optional(),
  }),
])

const window = z.discriminatedUnion('type', [
  z.strictObject({ type: z.enum(['tumbling', 'hopping']), sizeMs: ms, advanceMs: ms.optional(), graceMs: ms }),
  z.strictObject({ type: z.literal('sliding'), sizeMs: ms, graceMs: ms }),
  z.strictObject({ type: z.literal('session'), gapMs: ms, graceMs: ms }),
])

const operation = z.discriminatedUnion('kind', [
  z.strictObject({ kind: z.literal('windowed-aggregate'), window, aggregate }),
  z.strictObject({ kind: z.literal('aggregate'), aggregate }),
  z.strictObject({ kind: z.literal('suppress-time-limit'), limitMs: ms }),
  z.strictObject({ kind: z.literal('stream-table-join'), join: z.enum(['inner', 'left']), separator }),
  z.strictObject({ kind: z.literal('table-table-join'), join: z.enum(['inner', 'left', 'outer']), separator }),
  z.strictObject({
    kind: z.literal('stream-stream-join'),
    join: z.enum(['inner', 'left', 'outer']),
    separator,
    beforeMs: ms,
    afterMs: ms,
    graceMs: ms,
  }),
  z.strictObject({
    kind: z.literal('punctuate'),
    clock: z.enum(['stream', 'wall']),
    intervalMs: ms,
    startMs: ms.optional(),
  }),
])

/** A number and its text are one key. */
const key = z.union([z.string(), z.number().transform(String), z.null()])
const results = z.array(
  z.strictObject({ key, window: z.strictObject({ start: ms, end: ms }), value: z.json(), ts: z.int() }).partial(),
)

const step = z
  .strictObject({
    send: z.array(
      z.strictObject({ input: z.enum(['left', 'right']).default('left'), key, value: z.json(), ts: z.int() }),
    ),
    advanceWallClockMs: ms,
    expect: results,
    expectUpdates: results,
    expectFinal: results,
    expectPunctuations: z.array(z.int()),
    note: z.unknown(),
  })
  .partial()

/** Strict, so that a case that asks for more than this runner knows fails instead of passing unchecked. */
export const testCase = z.strictObject({
  id: z.string(),
  source: z.unknown().optional(),
  note: z.unknown().optional(),
  finalVia: z.string().optional(),
  operation,
  steps: z.array(step).min(1),
  expectState: results.optional(),
  expectDropped: z.int().optional(),
})

export const caseFile = z.object({ cases: z.array(z.unknown()).min(1) })

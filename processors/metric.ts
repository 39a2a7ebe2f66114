import { z } from 'zod'
import { identifier } from '../core/options.ts'

interface Described {
  /** Prometheus shows it as `millrace_<name>`, labelled with the app and the step. */
  readonly name: string
  readonly help: string
}

/** Fed by `context.measure`. `label` names one more label. */
export type RecordedMetric = Described & { readonly label?: string } & (
    | { readonly kind: 'counter' }
    | { readonly kind: 'histogram'; readonly buckets: readonly number[] }
  )

/** The seconds since the oldest deadline of a keyed punctuator was set, given that each is set `leadMs` ahead. */
export interface AgeMetric extends Described {
  readonly kind: 'age'
  readonly punctuator: string
  readonly leadMs: number
}

export type Metric = RecordedMetric | AgeMetric

const name = z.string().regex(/^[a-z][a-z\d_]*$/, 'must be lower-case letters, digits and "_"')
const described = { name, help: z.string().min(1) }
const label = name.refine((text) => !['app', 'step', 'le'].includes(text), 'is taken').optional()

export const metricOption = z.discriminatedUnion('kind', [
  z.strictObject({ kind: z.literal('counter'), ...described, label }),
  z.strictObject({ kind: z.literal('histogram'), ...described, label, buckets: z.array(z.number()).min(1) }),
  z.strictObject({ kind: z.literal('age'), ...described, punctuator: identifier, leadMs: z.number() }),
])

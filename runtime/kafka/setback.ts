import { protocolErrors, protocolErrorsCodesById } from '@platformatic/kafka'
import { ConfigError, UnavailableError } from '../../core/errors.ts'

/**
 * `busy`: refused until a transaction's markers are written, which takes milliseconds. `refused`: refused for now,
 * or never sent. `unknown`: the request may have taken effect, or may yet.
 */
export type Outcome = 'busy' | 'refused' | 'unknown'

export const KAFKA_TIMEOUT = 'KAFKA_TIMEOUT'

/** A failure that another attempt may get past. */
export class Setback extends UnavailableError {
  override readonly name = 'UnavailableError'
  readonly outcome: Outcome

  constructor(outcome: Outcome, message: string, code = 'KAFKA_UNAVAILABLE') {
    super(code, message)
    this.outcome = outcome
  }
}

const BUSY = ['CONCURRENT_TRANSACTIONS', 'UNSTABLE_OFFSET_COMMIT']
const INCONCLUSIVE = ['REQUEST_TIMED_OUT', 'NETWORK_EXCEPTION', 'NOT_ENOUGH_REPLICAS_AFTER_APPEND']
const MISCONFIGURED = [
  'INCONSISTENT_GROUP_PROTOCOL',
  'INVALID_CONFIG',
  'INVALID_GROUP_ID',
  'INVALID_PARTITIONS',
  'INVALID_REPLICATION_FACTOR',
  'INVALID_SESSION_TIMEOUT',
  'INVALID_TOPIC_EXCEPTION',
  'INVALID_TRANSACTION_TIMEOUT',
  'OFFSET_METADATA_TOO_LARGE',
  'POLICY_VIOLATION',
  'UNSUPPORTED_VERSION',
]

/** Kafka's name for an error code, such as `NOT_COORDINATOR`. */
export function refusalName(code: number): string {
  return protocolErrorsCodesById[code] ?? `ERROR_${code}`
}

/** The error for a refusal that the caller has no rule of its own for. `action` completes "Kafka refused to". */
export function refusalError(refusal: string, action: string, detail?: string | null): Error {
  const known = protocolErrors[refusal]
  const message = `Kafka refused to ${action}: ${refusal}. ${detail || known?.message || ''}`.trim()
  if (refusal.endsWith('_AUTHORIZATION_FAILED')) {
    return new ConfigError('NOT_AUTHORIZED', `Kafka refused to ${action}: ${refusal}. Grant this user the right.`)
  }
  if (MISCONFIGURED.includes(refusal)) return new ConfigError('KAFKA_REFUSED', message)
  if (BUSY.includes(refusal)) return new Setback('busy', message)
  if (INCONCLUSIVE.includes(refusal)) return new Setback('unknown', message)
  return known?.canRetry ? new Setback('refused', message) : new UnavailableError('KAFKA_UNAVAILABLE', message)
}

/** Whether sending the same request again cannot make it take effect twice. */
export function wasRefused(error: unknown): boolean {
  return error instanceof Setback && error.outcome !== 'unknown'
}

/** Of several failures, throws the one that is least fit for another attempt. */
export function throwWorst(errors: readonly unknown[]): void {
  if (errors.length === 0) return
  throw errors.find((error) => !(error instanceof Setback)) ?? errors.find((error) => !wasRefused(error)) ?? errors[0]
}

/** Like `Promise.all`, but leaves nothing in flight when it rejects. */
export async function allEnded(work: Iterable<Promise<unknown>>): Promise<void> {
  const results = await Promise.allSettled(work)
  throwWorst(results.flatMap((result) => (result.status === 'rejected' ? [result.reason] : [])))
}

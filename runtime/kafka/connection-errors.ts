// The client's errors can hold credentials, so none is passed on, not even as a cause.
import { AuthenticationError, GenericError, ProtocolError } from '@platformatic/kafka'
import { ConfigError, MillraceError } from '../../core/errors.ts'
import { KAFKA_TIMEOUT, type Outcome, Setback } from './setback.ts'

const TLS_CODE = /CERT|^UNABLE_TO_|^INVALID_CA$|^ERR_(SSL|OSSL|TLS|CRYPTO|INVALID_ARG)_/

function rootCause(error: unknown): unknown {
  if (error instanceof AggregateError && error.errors.length > 0) return rootCause(error.errors[0])
  return error instanceof Error && error.cause ? rootCause(error.cause) : error
}

function credentialsRefused(broker: string, why: string): ConfigError {
  return new ConfigError(
    'KAFKA_AUTHENTICATION',
    `Cannot log in to Kafka at ${broker}: ${why}. Check the SASL mechanism and credentials.`,
  )
}

export function tlsFailed(broker: string, why: string): ConfigError {
  return new ConfigError('KAFKA_TLS', `Cannot set up TLS with Kafka at ${broker}: ${why}. Check the tls option.`)
}

export function noAnswer(broker: string, outcome: Outcome, why: string): Setback {
  return new Setback(
    outcome,
    `No answer from Kafka at ${broker} (${why}).`,
    why === 'timed out' ? KAFKA_TIMEOUT : undefined,
  )
}

/** Puts a failure of the client's connection in our terms. */
export function connectionError(broker: string, outcome: Outcome, error: unknown): Error {
  const root = rootCause(error)
  if (root instanceof MillraceError) return root
  if (root instanceof ProtocolError) return credentialsRefused(broker, root.apiId)
  if (root instanceof AuthenticationError) return credentialsRefused(broker, 'the SASL exchange failed')
  if (root instanceof GenericError) {
    return noAnswer(broker, outcome, root.message.includes('timed out') ? 'timed out' : 'connection closed')
  }
  const code = (root as NodeJS.ErrnoException | undefined)?.code
  if (code && TLS_CODE.test(code)) return tlsFailed(broker, code)
  return noAnswer(broker, outcome, code ?? 'unreadable reply')
}

import { AuthenticationError, Connection, ResponseError, type SASLOptions } from '@platformatic/kafka'
import { type Address, formatAddress } from '../../core/address.ts'
import { connectionError, noAnswer, tlsFailed } from './connection-errors.ts'
import type { KafkaOptions, KafkaSasl } from './kafka-options.ts'
import { Setback } from './setback.ts'
import { CONNECT_TIMEOUT_MS } from './timings.ts'

export type Request<Body> = (connection: Connection) => Promise<Body>

export interface Answer<Body> {
  readonly body: Body
  /** The names of the error codes anywhere in the body. */
  readonly refusals: readonly string[]
}

/** The client has one timeout for all requests. Ours differ, so its own is set out of reach. */
const NEVER_MS = 2 ** 31 - 1
const KEEP_ALIVE_MS = 30_000
const TLS_ALERT = Buffer.from([0x15, 0x03])

function saslOptions(sasl: KafkaSasl): SASLOptions {
  // On a timer, the new login could queue behind a JoinGroup that the broker holds, and time out.
  const lazyReauthentication = true
  if (sasl.mechanism !== 'OAUTHBEARER') return { ...sasl, lazyReauthentication }
  const { mechanism, token } = sasl
  return {
    mechanism,
    lazyReauthentication,
    async token(): Promise<string> {
      try {
        return typeof token === 'string' ? token : await token()
      } catch {
        throw new Setback('refused', 'Cannot log in to Kafka: the function that gives the OAUTHBEARER token threw.')
      }
    },
    // A broker refuses a token with a challenge, not an error code, and the client would take that for success.
    authBytesValidator: (bytes, done) => done(bytes.length > 0 ? new AuthenticationError('Refused.') : null, bytes),
  }
}

/** One socket to one broker. Its first failure destroys it, and fails every request on it. */
export class BrokerConnection {
  readonly #broker: string
  readonly #connection: Connection
  readonly #ready = Promise.withResolvers<void>()
  readonly #pending = new Set<(error: Error) => void>()
  #connected = false
  #failure: Error | undefined
  /** A broker reads nothing from a connection while it throttles it. */
  #throttledUntil = 0

  constructor(address: Address, { clientId = 'millrace', tls, sasl }: KafkaOptions) {
    this.#broker = formatAddress(address)
    this.#connection = new Connection(clientId, {
      connectTimeout: CONNECT_TIMEOUT_MS,
      requestTimeout: NEVER_MS,
      keepAlive: { initialDelay: KEEP_ALIVE_MS },
      tls: tls === true ? {} : tls || undefined,
      sasl: sasl && saslOptions(sasl),
    })
    this.#ready.promise.catch(() => {})
    this.#connection.on('error', (error) => this.#fail(error))
    try {
      this.#connection.connect(address.host, address.port, (error) => {
        if (error) return this.#fail(error)
        this.#connected = true
        this.#ready.resolve()
      })
      // The client sees this too, but during a SASL login it reports only a closed connection.
      this.#connection.socket.once('data', (first: Buffer) => {
        if (first.subarray(0, 2).equals(TLS_ALERT)) this.destroy(tlsFailed(this.#broker, 'the broker requires it'))
      })
    } catch (error) {
      this.#fail(error)
    }
  }

  get usable(): boolean {
    return !this.#failure && !(this.#connected && ['closed', 'closing', 'error'].includes(this.#connection.status))
  }

  /** Resolves with whatever the broker answered, error codes included. The timeout starts once connected. */
  async ask<Body>(request: Request<Body>, timeoutMs: number): Promise<Answer<Body>> {
    if (!this.#connected) await this.#ready.promise
    if (this.#failure) throw this.#failure
    const { promise, resolve, reject } = Promise.withResolvers<Answer<Body>>()
    const allowedMs = timeoutMs + Math.max(0, this.#throttledUntil - performance.now())
    const timer = setTimeout(() => this.destroy(noAnswer(this.#broker, 'unknown', 'timed out')), allowedMs)
    this.#pending.add(reject)
    request(this.#connection).then(
      (body) => resolve({ body, refusals: [] }),
      (error: unknown) => {
        if (!(error instanceof ResponseError)) return this.#fail(error)
        resolve({ body: error.response, refusals: error.errors.map(({ apiId }) => apiId) })
      },
    )
    try {
      const answer = await promise
      const { throttleTimeMs } = answer.body as { throttleTimeMs?: number }
      if (throttleTimeMs) this.#throttledUntil = performance.now() + throttleTimeMs
      return answer
    } finally {
      clearTimeout(timer)
      this.#pending.delete(reject)
    }
  }

  destroy(reason: Error): void {
    if (this.#failure) return
    this.#failure = reason
    this.#ready.reject(reason)
    for (const reject of this.#pending) reject(reason)
    // The client's close ends its login timer, but would wait for a write that a dead peer never takes.
    this.#connection.close(() => {})
    this.#connection.socket?.on('error', () => {}).destroy()
    // Ends the client's connect timer, also where it never made a socket.
    this.#connection.emit('close')
  }

  #fail(error: unknown): void {
    if (!this.#failure) this.destroy(connectionError(this.#broker, this.#connected ? 'unknown' : 'refused', error))
  }
}

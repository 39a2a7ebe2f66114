import { type Address, formatAddress } from '../../core/address.ts'
import { transportClosed } from '../transport-errors.ts'
import { type Answer, BrokerConnection, type Request } from './broker-connection.ts'
import type { KafkaOptions } from './kafka-options.ts'
import type { Lifetime } from './lifetime.ts'
import { Setback } from './setback.ts'
import { REQUEST_TIMEOUT_MS } from './timings.ts'

/**
 * At most one connection per broker, opened on demand. A broker answers a connection's requests in turn, so work
 * that must not wait for other work gets a channel of its own.
 */
export class Channel {
  readonly #options: KafkaOptions
  readonly #lifetime: Lifetime
  readonly #connections = new Map<string, BrokerConnection>()
  readonly #onEnd = (): void => this.#destroyAll(transportClosed())

  constructor(options: KafkaOptions, lifetime: Lifetime) {
    this.#options = options
    this.#lifetime = lifetime
  }

  async ask<Body>(address: Address, request: Request<Body>, timeoutMs = REQUEST_TIMEOUT_MS): Promise<Answer<Body>> {
    this.#lifetime.checkOpen()
    const broker = formatAddress(address)
    let connection = this.#connections.get(broker)
    if (!connection?.usable) {
      connection?.destroy(new Setback('unknown', `Kafka at ${broker} closed the connection.`))
      connection = new BrokerConnection(address, this.#options)
      this.#connections.set(broker, connection)
      this.#lifetime.signal.addEventListener('abort', this.#onEnd)
    }
    return connection.ask(request, timeoutMs)
  }

  /** Drops the connections, which is the only way to take back a request. A later one connects again. */
  hangUp(): void {
    this.#destroyAll(new Setback('unknown', 'The request to Kafka was withdrawn.'))
  }

  #destroyAll(reason: Error): void {
    for (const connection of this.#connections.values()) connection.destroy(reason)
    this.#connections.clear()
    this.#lifetime.signal.removeEventListener('abort', this.#onEnd)
  }
}

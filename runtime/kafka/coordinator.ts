import { findCoordinatorV4 } from '@platformatic/kafka'
import type { Address } from '../../core/address.ts'
import type { Answer, Request } from './broker-connection.ts'
import type { Channel } from './channel.ts'
import type { Cluster } from './cluster.ts'
import { refusalError } from './setback.ts'

const KEY_TYPES = { group: 0, 'transactional id': 1 } as const
const MOVED = ['NOT_COORDINATOR', 'COORDINATOR_NOT_AVAILABLE']

/** The broker in charge of one group or transactional id. It is looked up again after any doubt. */
export class Coordinator {
  readonly #cluster: Cluster
  readonly #kind: keyof typeof KEY_TYPES
  readonly #key: string
  #address: Address | undefined

  constructor(cluster: Cluster, kind: keyof typeof KEY_TYPES, key: string) {
    this.#cluster = cluster
    this.#kind = kind
    this.#key = key
  }

  /** One attempt. `wanted` can call it off between the lookup and the request, by throwing. */
  async ask<Body>(
    channel: Channel,
    request: Request<Body>,
    timeoutMs?: number,
    wanted?: () => void,
  ): Promise<Answer<Body>> {
    const address = this.#address ?? (await this.#find())
    wanted?.()
    try {
      const answer = await channel.ask(address, request, timeoutMs)
      this.#address = answer.refusals.some((refusal) => MOVED.includes(refusal)) ? undefined : address
      return answer
    } catch (error) {
      this.#address = undefined
      throw error
    }
  }

  forget(): void {
    this.#address = undefined
  }

  async #find(): Promise<Address> {
    const { body, refusals } = await this.#cluster.anyBroker((address) =>
      this.#cluster.lookups.ask(address, (to) => findCoordinatorV4.api.async(to, KEY_TYPES[this.#kind], [this.#key])),
    )
    if (refusals.length > 0) throw refusalError(refusals[0], `name the coordinator of ${this.#kind} "${this.#key}"`)
    const [{ host, port }] = body.coordinators
    return { host, port }
  }
}

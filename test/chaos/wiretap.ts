import type { Socket } from 'node:net'
import { type LoopbackProxy, startProxy } from '../support/proxy.ts'
import { type Dialect, kafkaDialect, type Moment, mysqlDialect } from './dialects.ts'

/** A connection on which nothing passes, closing included, until one of these is called. */
export interface Held {
  /** Delivers what was held back, however late. */
  resume(): void
  /** Drops what was held back, and closes both ends. */
  cut(): void
}

interface Trap {
  readonly moment: Moment
  spring(held: Held): void
}

/** One instance's only way to Kafka and MySQL. */
export class Wiretap {
  readonly #proxies: LoopbackProxy[] = []
  #trap: Trap | undefined

  /** Returns the addresses to use instead. */
  async open(brokerPorts: readonly number[], mysqlUrl: string): Promise<{ brokers: string[]; mysqlUrl: string }> {
    const ports = new Map<number, number>()
    for (const port of brokerPorts) ports.set(port, await this.#listen(port, () => kafkaDialect(ports)))
    const url = new URL(mysqlUrl)
    url.port = String(await this.#listen(Number(url.port), mysqlDialect))
    return { brokers: [...ports.values()].map((port) => `127.0.0.1:${port}`), mysqlUrl: url.href }
  }

  /** Holds the next connection to reach `moment`, starting with the frame that marks it. Undefined if none does. */
  holdAt(moment: Moment, timeoutMs: number): Promise<Held | undefined> {
    return new Promise((resolve) => {
      const spring = (held?: Held): void => {
        clearTimeout(timer)
        this.#trap = undefined
        resolve(held)
      }
      const timer = setTimeout(spring, timeoutMs)
      this.#trap = { moment, spring }
    })
  }

  close(): void {
    for (const proxy of this.#proxies) proxy.close()
  }

  async #listen(port: number, dialect: () => Dialect): Promise<number> {
    const proxy = await startProxy({ host: '127.0.0.1', port }, (...ends) => this.#join(...ends, dialect()))
    this.#proxies.push(proxy)
    return proxy.port
  }

  #join(client: Socket, upstream: Socket, dialect: Dialect): void {
    let backlog: (() => void)[] | undefined
    const pass = (send: () => void) => (backlog ? backlog.push(send) : send())
    const held: Held = {
      resume() {
        for (const send of backlog ?? []) send()
        backlog = undefined
      },
      cut() {
        client.destroy()
        upstream.destroy()
      },
    }

    const relay = (from: Socket, to: Socket, inspect: (frame: Buffer) => Moment | undefined): void => {
      let unread: Buffer = Buffer.alloc(0)
      from.on('data', (bytes: Buffer) => {
        unread = unread.length === 0 ? bytes : Buffer.concat([unread, bytes])
        while (unread.length >= 4 && unread.length >= dialect.frameLength(unread)) {
          const frame = unread.subarray(0, dialect.frameLength(unread))
          unread = unread.subarray(frame.length)
          const moment = inspect(frame)
          if (!backlog && moment && moment === this.#trap?.moment) {
            backlog = []
            this.#trap.spring(held)
          }
          pass(() => to.write(frame))
        }
      })
      from.on('close', () => pass(() => to.end()))
    }
    relay(client, upstream, dialect.request)
    relay(upstream, client, dialect.response)
  }
}

import { once } from 'node:events'
import { type AddressInfo, connect, createServer, type Socket } from 'node:net'

export interface LoopbackProxy {
  readonly port: number
  /** Stops listening and destroys every connection. */
  close(): void
}

/** Listens on loopback and connects each client to `target`. Passing on bytes and closes is left to `join`. */
export async function startProxy(
  target: { readonly host: string; readonly port: number },
  join: (client: Socket, upstream: Socket) => void,
): Promise<LoopbackProxy> {
  const sockets = new Set<Socket>()
  const server = createServer({ noDelay: true }, (client) => {
    const upstream = connect({ ...target, noDelay: true })
    for (const socket of [client, upstream]) {
      sockets.add(socket)
      socket.on('error', () => {}).on('close', () => sockets.delete(socket))
    }
    join(client, upstream)
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  return {
    port: (server.address() as AddressInfo).port,
    close() {
      server.close()
      for (const socket of sockets) socket.destroy()
    },
  }
}

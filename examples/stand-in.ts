import { once } from 'node:events'
import { createServer, type IncomingMessage } from 'node:http'
import type { AddressInfo } from 'node:net'
import { text } from 'node:stream/consumers'

export type Answer = readonly [status: number, body: string]

export interface StandIn {
  readonly url: string
  close(): void
}

/** Serves a remote system's part on loopback. Port 0 takes a free one. An answer of undefined drops the connection. */
export async function serveStandIn(
  port: number,
  answer: (request: IncomingMessage, body: string) => Promise<Answer | undefined>,
): Promise<StandIn> {
  const server = createServer(async (request, response) => {
    const answered = await text(request)
      .then((body) => answer(request, body))
      .catch((error): Answer => [400, String(error)])
    if (answered) response.writeHead(answered[0], { 'content-type': 'text/plain; charset=utf-8' }).end(answered[1])
    else request.socket.destroy()
  })
  await once(server.listen(port, '127.0.0.1'), 'listening')
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/`,
    close: () => server.close().closeAllConnections(),
  }
}

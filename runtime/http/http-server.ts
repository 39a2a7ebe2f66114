import { once } from 'node:events'
import { createServer, type IncomingMessage } from 'node:http'
import type { AddressInfo } from 'node:net'
import { ConfigError, messageOf } from '../../core/errors.ts'
import { mayView } from './page-access.ts'
import { PAGE_HEADERS } from './page-style.ts'
import type { StatusPage } from './status-page.ts'

export interface Health {
  /** Stays true while Kafka or MySQL is down, since a restart would not help. */
  readonly live: boolean
  readonly ready: boolean
  readonly problems: readonly string[]
}

export interface Served {
  health(): Health
  metrics(): Promise<string>
  advice(): Promise<object>
}

export interface HttpServer {
  readonly port: number
  close(): void
}

type Reply = readonly [status: number, type: string, body: string, headers?: Readonly<Record<string, string>>]

const TEXT = 'text/plain; charset=utf-8'

const ASK_FOR_TOKEN = { 'www-authenticate': 'Basic realm="Millrace: any user name, and the token as the password"' }

async function pageReply(page: StatusPage, token: string | undefined, request: IncomingMessage): Promise<Reply> {
  if (mayView(request, token)) return [200, 'text/html; charset=utf-8', await page.html(), PAGE_HEADERS]
  if (token !== undefined) return [401, TEXT, 'The status page needs its token.\n', ASK_FOR_TOKEN]
  return [403, TEXT, 'The status page is served on loopback only, unless MILLRACE_HTTP_TOKEN is set.\n']
}

async function reply(
  served: Served,
  metricsType: string,
  { method, url = '' }: IncomingMessage,
  page: () => Promise<Reply>,
): Promise<Reply> {
  if (method !== 'GET' && method !== 'HEAD') return [405, TEXT, 'Only GET and HEAD are served.\n']
  const [path] = url.split('?')
  if (path === '/') return page()
  if (path === '/metrics') return [200, metricsType, await served.metrics()]
  if (path === '/advice') {
    return served.advice().then(
      (advice) => [200, 'application/json', `${JSON.stringify(advice)}\n`],
      () => [503, TEXT, 'There is no advice while the app is not running, or cannot reach its servers.\n'],
    )
  }
  if (path !== '/healthz' && path !== '/readyz') return [404, TEXT, 'Try /, /metrics, /advice, /healthz or /readyz.\n']
  const { live, ready, problems } = served.health()
  // A problem's cause may quote a record, so the probes name only what is failing. The log has the rest.
  const failing = problems.map((problem) => problem.split(': ')[0])
  const body = `${JSON.stringify({ live, ready, failing })}\n`
  return [(path === '/healthz' ? live : ready) ? 200 : 503, 'application/json', body]
}

export async function serve(
  served: Served,
  page: StatusPage,
  metricsType: string,
  { host, port, token }: { host: string; port: number; token?: string },
): Promise<HttpServer> {
  const server = createServer(async (request, response) => {
    const [status, type, body, headers] = await reply(served, metricsType, request, () =>
      pageReply(page, token, request),
    ).catch((error): Reply => [500, TEXT, messageOf(error)])
    response
      .writeHead(status, { 'content-type': type, 'x-content-type-options': 'nosniff', allow: 'GET, HEAD', ...headers })
      .end(body)
  })
  try {
    await once(server.listen(port, host), 'listening')
  } catch (error) {
    throw new ConfigError(
      'HTTP_UNAVAILABLE',
      `Cannot listen on ${host}:${port} (${messageOf(error)}). ` +
        'Choose another with MILLRACE_HTTP_PORT and MILLRACE_HTTP_HOST (the "http" option).',
    )
  }
  return { port: (server.address() as AddressInfo).port, close: () => server.close().closeAllConnections() }
}

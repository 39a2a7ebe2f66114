import Fastify, { type FastifyInstance, type FastifyServerOptions } from 'fastify'
import { type AppOptions, createApp, type Topology } from 'millrace'
import { collectDefaultMetrics, Registry } from 'prom-client'

type Servers = Pick<AppOptions, 'kafka' | 'mysql' | 'namespace' | 'start'>

/** A web service with two apps in its process. They share its logger and its registry, and start and stop with it. */
export function buildServer(
  topologies: { readonly warehouse: Topology; readonly billing: Topology },
  servers: Servers,
  logger: FastifyServerOptions['logger'],
): FastifyInstance {
  // A first start creates tables and topics, which may outlast the ten seconds that Fastify gives a hook.
  const server = Fastify({ logger, pluginTimeout: 60_000 })
  const registry = new Registry()
  collectDefaultMetrics({ register: registry })
  const options = { ...servers, logger: server.log, registry, memory: '128MiB' } as const
  const warehouse = createApp(topologies.warehouse, options)
  const apps = [warehouse, createApp(topologies.billing, options)]

  server.addHook('onReady', async () => void (await Promise.all(apps.map((app) => app.start()))))
  server.addHook('onClose', async () => void (await Promise.all(apps.map((app) => app.stop()))))

  server.get('/metrics', async (_, reply) => reply.type(registry.contentType).send(await registry.metrics()))
  for (const probe of ['live', 'ready'] as const) {
    server.get(`/${probe}z`, (_, reply) => {
      const healths = apps.map((app) => app.health())
      return reply.code(healths.every((health) => health[probe]) ? 200 : 503).send(healths)
    })
  }
  server.get<{ Params: { id: string } }>('/warehouses/:id/pending', async ({ params }) => {
    const batch = await warehouse.admin.pending('transfers', params.id)
    return { orders: batch?.count ?? 0 }
  })
  return server
}

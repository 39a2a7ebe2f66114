import { optionsFromEnv } from 'millrace'
import billing from '../../template/topology.ts'
import warehouse from '../warehouse/topology.ts'
import { buildServer } from './server.ts'

const { kafka, mysql, namespace, start } = optionsFromEnv()
const server = buildServer({ warehouse, billing }, { kafka, mysql, namespace, start }, true)

for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => server.close())
try {
  await server.listen({ host: '127.0.0.1', port: Number(process.env.PORT ?? 3000) })
} catch (error) {
  server.log.error(error)
  process.exitCode = 1
  // One app may have started, though the other could not.
  await server.close()
}

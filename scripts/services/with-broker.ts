import { type Broker, Connection } from '@platformatic/kafka'

/** Asks one particular broker, on a connection of its own: a client would cache metadata and pick brokers itself. */
export async function withBroker<T>(broker: Broker, ask: (connection: Connection) => Promise<T>): Promise<T> {
  const connection = new Connection('millrace-services', { connectTimeout: 2000, requestTimeout: 5000 })
  // Failures also reject the pending call, which is where they are handled.
  connection.on('error', () => {})
  try {
    await connection.connect(broker.host, broker.port)
    return await ask(connection)
  } finally {
    await connection.close()
  }
}

import { once } from 'node:events'
import { createServer, type IncomingMessage } from 'node:http'
import type { AddressInfo } from 'node:net'
import { text } from 'node:stream/consumers'

export interface Entry {
  readonly subject: string
  readonly id: number
  readonly version: number
  readonly schema: string
  readonly schemaType?: string
  readonly references?: readonly object[]
}

type Answer = [status: number, body: object]

const identity = ({ schema, schemaType = 'AVRO', references = [] }: Partial<Entry>) =>
  JSON.stringify([schemaType, schemaType === 'PROTOBUF' ? schema : JSON.parse(schema!), references])

/** The four calls of a Confluent Schema Registry that serializers make. It checks no compatibility. */
export class StandInRegistry {
  url = ''
  readonly entries: Entry[]
  readonly requests: IncomingMessage[] = []
  /** Given to every request while it is set. */
  fault: Answer | 'hang' | 'drop' | undefined
  readonly #server = createServer(async (request, response) => {
    this.requests.push(request)
    const body = await text(request)
    if (this.fault === 'hang') return
    if (this.fault === 'drop') return void response.destroy()
    const [status, answer] = this.fault ?? this.#answer(new URL(request.url!, this.url), body)
    response.writeHead(status, { 'content-type': 'application/vnd.schemaregistry.v1+json' }).end(JSON.stringify(answer))
  })

  constructor(entries: readonly Entry[]) {
    this.entries = [...entries]
  }

  static async start(entries: readonly Entry[] = []): Promise<StandInRegistry> {
    const registry = new StandInRegistry(entries)
    await once(registry.#server.listen(0, '127.0.0.1'), 'listening')
    registry.url = `http://127.0.0.1:${(registry.#server.address() as AddressInfo).port}`
    return registry
  }

  add(subject: string, given: Pick<Entry, 'schema' | 'schemaType' | 'references'>): Entry {
    const { schema, schemaType, references } = given
    const same = this.entries.filter((entry) => identity(entry) === identity(given))
    const known = same.find((entry) => entry.subject === subject)
    if (known) return known
    const id = same[0]?.id ?? 300 + this.entries.length
    const version = this.entries.filter((entry) => entry.subject === subject).length + 1
    this.entries.push({ subject, id, version, schema, schemaType, references })
    return this.entries.at(-1)!
  }

  close(): void {
    this.#server.close().closeAllConnections()
  }

  #answer({ pathname: path, searchParams }: URL, body: string): Answer {
    const [kind, name, part, version] = path.split('/').slice(1).map(decodeURIComponent)
    if (body && part === 'versions') return [200, { id: this.add(name, JSON.parse(body)).id }]
    const entry = this.entries.find((each) => {
      if (kind === 'schemas') return each.id === Number(part)
      if (each.subject !== name) return false
      return body ? identity(each) === identity(JSON.parse(body)) : each.version === Number(version)
    })
    const isProtobuf = entry?.schemaType === 'PROTOBUF'
    if (entry && kind === 'schemas' && searchParams.has('format') !== isProtobuf)
      return isProtobuf ? [200, { ...entry, schema: 'syntax = "proto3";' }] : [500, { message: 'Format not supported' }]
    return entry ? [200, entry] : [404, { error_code: 40403, message: 'Schema not found' }]
  }
}

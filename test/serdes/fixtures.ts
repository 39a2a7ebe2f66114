import { createFileRegistry, fromBinary } from '@bufbuild/protobuf'
import { FileDescriptorSetSchema } from '@bufbuild/protobuf/wkt'
import { schemaRegistry, topic } from 'millrace'
import { onTestFinished } from 'vitest'
import recorded from './recorded/recorded.json' with { type: 'json' }
import { StandInRegistry } from './stand-in-registry.ts'

export const { cases } = recorded

export const messages = createFileRegistry(
  fromBinary(FileDescriptorSetSchema, Buffer.from(recorded.descriptors, 'base64')),
)

export const bytesOf = (name) => Buffer.from(cases[name].hex, 'hex')

/** It holds what Confluent's serializers registered. */
export async function startRegistry(options = {}, finish = onTestFinished) {
  const server = await StandInRegistry.start(recorded.entries)
  finish(() => server.close())
  return { server, registry: schemaRegistry({ url: server.url, ...options }) }
}

export async function decode(serde, bytes) {
  await serde.prepareDecode(bytes)
  return serde.decode(bytes)
}

/** In hex, as the value of the topic of this name. */
export async function encode(name, serde, value) {
  const bound = topic(name, { value: serde }).value
  await bound.prepareEncode(false)
  return bound.encode(value).toString('hex')
}

import {
  type DescFile,
  type DescMessage,
  fromBinary,
  fromJsonString,
  type MessageShape,
  toBinary,
  toJsonString,
} from '@bufbuild/protobuf'
import { BinaryReader, BinaryWriter } from '@bufbuild/protobuf/wire'
import { type DescriptorProto, FileDescriptorProtoSchema } from '@bufbuild/protobuf/wkt'
import { z } from 'zod'
import { RecordError } from '../../core/errors.ts'
import { checkOptions } from '../../core/options.ts'
import { decodeDocument, type Serde } from '../../core/serde.ts'
import { expectType, type Reader, type RegistrySerdeOptions, registrySerde, serdeOptions } from './registry-serde.ts'
import type { Reference, Schema, SchemaRegistry } from './schema-registry.ts'

/** Files that every registry has. */
const BUILT_IN = /^(google\/protobuf|google\/type|confluent)\//

const protobufOptions = serdeOptions.extend({
  message: z.custom((given) => Object(given).kind === 'message', 'must be a schema that protoc-gen-es has generated'),
})

/** The message's place among its siblings, at each level of its file. The entries of map fields count as siblings. */
function indexesOf(message: DescMessage): number[] {
  const { parent, file } = message
  return parent
    ? [...indexesOf(parent), parent.proto.nestedType.indexOf(message.proto)]
    : [file.messages.indexOf(message)]
}

/** A count, then the indexes. The first message of a file has only a count of zero. */
function encodeIndexes(indexes: readonly number[]): Uint8Array {
  const numbers = indexes.join() === '0' ? [0] : [indexes.length, ...indexes]
  return numbers.reduce((writer, number) => writer.sint32(number), new BinaryWriter()).finish()
}

function readMessageName(reader: BinaryReader, messages: readonly DescriptorProto[]): string | undefined {
  const count = reader.sint32()
  let found = count === 0 ? messages.at(0) : undefined
  for (let level = 0; level < count && (found || level === 0); level++) {
    found = (found?.nestedType ?? messages)[reader.sint32()]
  }
  return found?.name
}

/** Each import is registered under its path, as Confluent's serializers do. */
async function schemaOf(registry: SchemaRegistry, file: DescFile): Promise<Schema> {
  const references: Reference[] = []
  for (const imported of file.dependencies) {
    const { name } = imported.proto
    if (BUILT_IN.test(name)) continue
    const { version } = await registry.ensure(name, await schemaOf(registry, imported))
    references.push({ name, subject: name, version })
  }
  // Generated code leaves a file's imports out of its descriptor.
  const proto = { ...file.proto, dependency: file.dependencies.map((imported) => imported.proto.name) }
  const schema = Buffer.from(toBinary(FileDescriptorProtoSchema, proto)).toString('base64')
  return { schemaType: 'PROTOBUF', schema, references }
}

/** Reads any version of the message, by its fields' numbers. A message of another name is refused. */
export function protobuf<Message extends DescMessage>(
  registry: SchemaRegistry,
  message: Message,
  options: RegistrySerdeOptions = {},
): Serde<MessageShape<Message>> {
  const { subject } = checkOptions('protobuf()', protobufOptions, { ...options, registry, message })
  const indexes = encodeIndexes(indexesOf(message))

  function readerOf(messages: readonly DescriptorProto[]): Reader<MessageShape<Message>> {
    return (payload) => {
      const reader = new BinaryReader(payload)
      const name = readMessageName(reader, messages)
      // Copied, since fields of bytes are views, which would keep the whole fetched batch.
      if (name === message.name) return fromBinary(message, new Uint8Array(payload.subarray(reader.pos)))
      const found = name ?? 'one that its schema lacks'
      throw new RecordError('INCOMPATIBLE_SCHEMA', `The record's message is ${found}, not ${message.name}.`)
    }
  }

  return registrySerde<MessageShape<Message>>(
    registry,
    {
      asJson: {
        parse: (line) => fromJsonString(message, decodeDocument(line), { ignoreUnknownFields: true }),
        stringify: (value) => toJsonString(message, value),
      },
      schema: () => schemaOf(registry, message.file),
      write: (value) => Buffer.concat([indexes, toBinary(message, value)]),
      read: readerOf(message.file.proto.messageType),
      async readerOf(writer) {
        expectType(writer, 'PROTOBUF')
        return readerOf(fromBinary(FileDescriptorProtoSchema, Buffer.from(writer.schema, 'base64')).messageType)
      },
    },
    subject,
  )
}

import { Ajv, type ValidateFunction } from 'ajv'
import { Ajv2019 } from 'ajv/dist/2019.js'
import { Ajv2020 } from 'ajv/dist/2020.js'
import { RecordError } from '../../core/errors.ts'
import { checkOptions } from '../../core/options.ts'
import { json, type Serde } from '../../core/serde.ts'
import { compiled, type RegistrySerdeOptions, registrySerde, schemaText, serdeOptions } from './registry-serde.ts'
import type { SchemaRegistry } from './schema-registry.ts'

function compile(text: string): ValidateFunction {
  // Ajv knows each draft by only one of its URLs.
  const { $schema, ...schema } = JSON.parse(text)
  const draft = String($schema)
  const Validator = draft.includes('2020-12') ? Ajv2020 : draft.includes('2019-09') ? Ajv2019 : Ajv
  // Schemas in a registry carry other tools' keywords, and a format is only an annotation.
  return new Validator({ strict: false, validateFormats: false, useDefaults: true }).compile(schema)
}

/** JSON that is checked against `schema` both ways. What is read gets its defaults. `T` is trusted to match. */
export function jsonSchema<T = unknown>(
  registry: SchemaRegistry,
  schema: object | string,
  options: RegistrySerdeOptions = {},
): Serde<T> {
  const { subject } = checkOptions('jsonSchema()', serdeOptions, { ...options, registry })
  const text = compiled('jsonSchema()', () => schemaText(schema))
  const validate = compiled('jsonSchema()', () => compile(text))
  const { encode, decode } = json<T>()

  function checked(value: T): T {
    if (validate(value)) return value
    const [{ instancePath, message }] = validate.errors ?? []
    throw new RecordError('INVALID_VALUE', `${instancePath.slice(1).replaceAll('/', '.') || 'value'}: ${message}`)
  }

  return registrySerde<T>(
    registry,
    {
      asJson: { parse: decode, stringify: JSON.stringify },
      schema: async () => ({ schemaType: 'JSON', schema: text, references: [] }),
      // What is checked is the JSON, in which a Date is text. Defaults then go into that copy, not the caller's value.
      write: (value) => encode(checked(JSON.parse(encode(value) as string))),
      read: (payload) => checked(decode(payload)),
    },
    subject,
  )
}

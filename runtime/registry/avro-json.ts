import type { Type, types } from 'avsc'
import { exactJson, type JsonForm } from '../../core/serde.ts'

function mapValues(object: unknown, map: (value: unknown, name: string) => unknown): unknown {
  if (typeof object !== 'object' || object === null || Array.isArray(object)) return object
  return Object.fromEntries(Object.entries(object).map(([name, value]) => [name, map(value, name)]))
}

/** Gives parsed JSON the defaults, bytes and bigints that the type asks for. What cannot fit is left for the writer to refuse. */
function fit(type: Type, value: unknown): unknown {
  const {
    types: branches,
    fields,
    itemsType,
    valuesType,
  } = type as types.RecordType & types.ArrayType & { readonly valuesType: Type; readonly types: Type[] }
  switch (type.typeName) {
    case 'union:unwrapped': {
      const branch = branches.find((each) => each.isValid(fit(each, value)))
      return branch ? fit(branch, value) : value
    }
    case 'union:wrapped':
      return mapValues(value, (inner, name) => {
        const branch = branches.find(({ branchName }) => branchName === name)
        return branch ? fit(branch, inner) : inner
      })
    case 'record': {
      if (typeof value !== 'object' || value === null) return value
      const given = new Map(Object.entries(value))
      return Object.fromEntries(
        fields.map((field) => [
          field.name,
          given.has(field.name) ? fit(field.type, given.get(field.name)) : field.defaultValue(),
        ]),
      )
    }
    case 'array':
      return Array.isArray(value) ? value.map((item) => fit(itemsType, item)) : value
    case 'map':
      return mapValues(value, (item) => fit(valuesType, item))
    case 'bytes':
    case 'fixed':
      return typeof value === 'string' && !/[\u0100-\uffff]/.test(value) ? Buffer.from(value, 'latin1') : value
    case 'abstract:long':
      return Number.isSafeInteger(value) ? BigInt(value as number) : value
    case 'float':
    case 'double':
      return typeof value === 'bigint' ? Number(value) : value
    default:
      return value
  }
}

function withTextForBytes(value: unknown): unknown {
  if (Buffer.isBuffer(value)) return value.toString('latin1')
  return Array.isArray(value) ? value.map(withTextForBytes) : mapValues(value, withTextForBytes)
}

/** Values as a topology sees them. Bytes are text with a character for each, as in Avro's own JSON. */
export function avroJson<T>(type: Type): JsonForm<T> {
  return {
    parse: (line) => fit(type, exactJson.parse(line)) as T,
    stringify: (value) => exactJson.stringify(withTextForBytes(value)),
  }
}

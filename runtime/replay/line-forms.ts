import { toBuffer } from '../../core/bytes.ts'
import { messageOf, RecordError } from '../../core/errors.ts'
import type { Serde } from '../../core/serde.ts'

/** They differ only for a binary serde. */
export interface LineForms {
  /** As the topic holds it. Undefined if the serde refuses the line. */
  readonly value: Buffer | undefined
  /** Where the fields that options name are looked up. */
  readonly json: Buffer
}

export function encodeLine(serde: Serde<unknown>, line: Buffer): Buffer {
  try {
    return serde.asJson ? Buffer.from(toBuffer(serde.encode(serde.asJson.parse(line)))) : line
  } catch (error) {
    throw error instanceof RecordError ? error : new RecordError('INVALID_VALUE', messageOf(error))
  }
}

export function formsOf(serde: Serde<unknown>, bytes: Buffer, fromTopic: boolean): LineForms {
  try {
    if (!fromTopic || !serde.asJson) return { value: encodeLine(serde, bytes), json: bytes }
    return { value: bytes, json: Buffer.from(serde.asJson.stringify(serde.decode(bytes))) }
  } catch {
    // The task meets the same fault, and dead-letters the line.
    return { value: fromTopic ? bytes : undefined, json: bytes }
  }
}

export function encodeKey(serde: Serde<string>, key: string | null): Buffer | null {
  try {
    return key === null ? null : Buffer.from(toBuffer(serde.encode(key)))
  } catch (error) {
    throw new RecordError('BAD_KEY', `The key cannot be written: ${messageOf(error)}`)
  }
}

import { isUtf8 } from 'node:buffer'
import { toBuffer } from '../../core/bytes.ts'
import { isJsonSerde, type Serde } from '../../core/serde.ts'
import type { Topic } from '../../core/topic.ts'
import type { RawRecord } from '../record-batch.ts'

function attempt<T>(work: () => T): T | undefined {
  try {
    return work()
  } catch {
    return undefined
  }
}

/** JSON is passed through as written, so that no digit is lost. */
function asJson(bytes: Buffer | null, serde: Serde<unknown> | undefined): string {
  if (bytes === null) return 'null'
  const text = isUtf8(bytes) ? bytes.toString() : undefined
  if (text !== undefined && serde && isJsonSerde(serde)) return text
  const decoded = serde && attempt(() => serde.decode(bytes))
  if (serde?.asJson && decoded !== undefined) return serde.asJson.stringify(decoded)
  if (typeof decoded === 'string') return JSON.stringify(decoded)
  if (text !== undefined && attempt(() => JSON.parse(text)) !== undefined) return text.replace(/[\r\n\t]/g, ' ')
  const shown = decoded instanceof Uint8Array ? undefined : attempt(() => JSON.stringify(decoded))
  return shown ?? JSON.stringify(text ?? { base64: bytes.toString('base64') })
}

/** With no `topic`, the record is a dead letter, and its headers are shown too. */
export function outputLine(
  name: string,
  topic: Topic<unknown> | undefined,
  { key, value, headers }: RawRecord,
): string {
  const shownKey = topic ? asJson(key, topic.key) : JSON.stringify(key?.toString() ?? null)
  const causes = headers.map(([header, content]) => [header, content && toBuffer(content).toString()])
  const rest = topic ? '' : `,"headers":${JSON.stringify(Object.fromEntries(causes))}`
  return `{"topic":"${name}","key":${shownKey},"value":${asJson(value, topic?.value)}${rest}}`
}

import { once } from 'node:events'
import { createReadStream } from 'node:fs'
import { createInterface } from 'node:readline'
import { pipeline, Readable } from 'node:stream'
import { createGunzip } from 'node:zlib'
import { ConfigError, MillraceError, messageOf } from '../core/errors.ts'
import { MIB } from '../core/units.ts'
import type { Line } from '../runtime/replay/replay.ts'

const MAX_LINE_BYTES = 16 * MIB
/** Each chunk costs a trip to the thread pool. */
const CHUNK_BYTES = MIB
const BYTE_ORDER_MARK = /^\xef\xbb\xbf/
const UTF16 = { fffe: 'utf-16le', feff: 'utf-16be' } as Record<string, string | undefined>

type Chunks = AsyncIterable<Buffer>

/** The first two bytes in hex, and all the bytes again. */
async function sniff(chunks: Chunks): Promise<[magic: string, all: Readable]> {
  const stream = Readable.from(chunks, { objectMode: false })
  let head: Buffer | null = stream.read(2)
  while (!head && !stream.readableEnded) {
    await Promise.race([once(stream, 'readable'), once(stream, 'end')])
    head = stream.read(2)
  }
  if (head) stream.unshift(head)
  return [head?.toString('hex') ?? '', stream]
}

/** A pipeline's error also reaches whoever iterates over its last stream. */
function reportedByReading(): void {}

/** Undoes gzip and UTF-16, which their first bytes announce. */
async function* asUtf8(chunks: Chunks): Chunks {
  const [magic, stream] = await sniff(chunks)
  const encoding = UTF16[magic]
  if (magic === '1f8b') yield* asUtf8(pipeline(stream, createGunzip({ chunkSize: CHUNK_BYTES }), reportedByReading))
  else if (!encoding) yield* stream
  else {
    const decoder = new TextDecoder(encoding, { fatal: true })
    for await (const chunk of stream) yield Buffer.from(decoder.decode(chunk, { stream: true }))
  }
}

/** One character per byte, so that a line that is not UTF-8 keeps its bytes. */
async function* asBoundedText(chunks: Chunks): AsyncIterable<string> {
  let run = 0
  for await (const chunk of chunks) {
    const end = Math.max(chunk.lastIndexOf('\n'), chunk.lastIndexOf('\r'))
    run = end < 0 ? run + chunk.length : chunk.length - end
    if (run > MAX_LINE_BYTES) throw new Error(`a line is longer than ${MAX_LINE_BYTES / MIB} MiB`)
    yield chunk.toString('latin1')
  }
}

/** The lines of a file that are not blank. `-` is standard input. */
export async function* readLines(path: string): AsyncIterable<Line> {
  const input = Readable.from(
    asBoundedText(asUtf8(path === '-' ? process.stdin : createReadStream(path, { highWaterMark: CHUNK_BYTES }))),
  )
  let number = 0
  let first = true
  try {
    for await (const line of createInterface({ input, crlfDelay: Infinity })) {
      number++
      const text = line.replace(BYTE_ORDER_MARK, '')
      if (/^[ \t]*$/.test(text)) continue
      if (first && /^\s*(\[\s*(\{|$)|\{\s*$)/.test(text)) {
        throw new Error('it is a JSON array or indented JSON, not one record a line. Convert it with jq -c')
      }
      first = false
      yield { number, bytes: Buffer.from(text, 'latin1') }
    }
  } catch (error) {
    if (error instanceof MillraceError) throw error
    throw new ConfigError('BAD_FILE', `Cannot read ${path === '-' ? 'standard input' : path}: ${messageOf(error)}.`)
  }
}

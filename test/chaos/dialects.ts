/** A point in a checkpoint at which a fault can be placed. The first three are on MySQL's wire, the rest on Kafka's. */
export type Moment = 'rows-locked' | 'before-commit' | 'after-commit' | 'before-end-txn' | 'after-end-txn'

/** Follows the protocol on one connection. Each frame is shown to it once, before it is passed on. */
export interface Dialect {
  /** Of the frame that begins `bytes`, which hold at least its four-byte header. */
  frameLength(bytes: Buffer): number
  request(frame: Buffer): Moment | undefined
  response(frame: Buffer): Moment | undefined
}

const CHECKPOINT_BEGINS = 'SET checkpoint = checkpoint + 1'
const [IN_TRANSACTION, MORE_RESULTS] = [0x01, 0x08]

/** The status flags of an OK packet. */
function statusOf(frame: Buffer): number | undefined {
  if (frame[4] !== 0) return undefined
  const skipInteger = (at: number): number => at + ({ 252: 3, 253: 4, 254: 9 }[frame[at]] ?? 1)
  return frame.readUInt16LE(skipInteger(skipInteger(5)))
}

/** Only a checkpoint's transaction has moments, since only it carries state and outputs. */
export function mysqlDialect(): Dialect {
  let phase: 'outside' | 'locking' | 'writing' | 'committing' = 'outside'
  return {
    frameLength: (bytes) => 4 + bytes.readUIntLE(0, 3),
    request(frame) {
      if (frame.includes(CHECKPOINT_BEGINS)) phase = 'locking'
      if (phase !== 'writing' || String(frame.subarray(-6)) !== 'COMMIT') return undefined
      phase = 'committing'
      return 'before-commit'
    },
    response(frame) {
      if (phase !== 'locking' && phase !== 'committing') return undefined
      const status = statusOf(frame)
      if (status !== undefined && status & MORE_RESULTS) return undefined
      phase = status !== undefined && status & IN_TRANSACTION ? 'writing' : 'outside'
      if (status === undefined) return undefined
      return phase === 'writing' ? 'rows-locked' : 'after-commit'
    },
  }
}

const [METADATA, FIND_COORDINATOR, END_TXN] = [3, 10, 26]
/** After the length, the correlation id, an empty list of tags and the throttle time. */
const END_TXN_ERROR_AT = 13

function addressBytes(port: number): Buffer {
  return Buffer.concat([Buffer.from('127.0.0.1'), Buffer.from([0, 0, port >> 8, port & 0xff])])
}

/** Replaces the brokers' ports in each answer with those of their `proxies`, so that the client never goes around. */
export function kafkaDialect(proxies: ReadonlyMap<number, number>): Dialect {
  const asked = new Map<number, number>()
  return {
    frameLength: (bytes) => 4 + bytes.readInt32BE(0),
    request(frame) {
      const api = frame.readInt16BE(4)
      asked.set(frame.readInt32BE(8), api)
      return api === END_TXN ? 'before-end-txn' : undefined
    },
    response(frame) {
      const correlationId = frame.readInt32BE(4)
      const api = asked.get(correlationId)
      asked.delete(correlationId)
      if (api === METADATA || api === FIND_COORDINATOR) {
        for (const [brokerPort, proxyPort] of proxies) {
          const at = frame.indexOf(addressBytes(brokerPort))
          if (at >= 0) addressBytes(proxyPort).copy(frame, at)
        }
      }
      return api === END_TXN && frame.readInt16BE(END_TXN_ERROR_AT) === 0 ? 'after-end-txn' : undefined
    },
  }
}

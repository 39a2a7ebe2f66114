/** 128 bits, as four signed 32-bit words. */
export interface Hash {
  h0: number
  h1: number
  h2: number
  h3: number
}

export const SECRET_BYTES = 16
const ROUNDS = 12

function rotate(word: number, by: number): number {
  return (word << by) | (word >>> (32 - by))
}

/** Two UTF-16 code units, padded with zeros past the end of the text. */
function wordAt(text: string, at: number): number {
  return at + 1 < text.length
    ? text.charCodeAt(at) | (text.charCodeAt(at + 1) << 16)
    : at < text.length
      ? text.charCodeAt(at)
      : 0
}

/**
 * A keyed hash of (key, id): a CBC-MAC over the Chaskey-12 permutation, with the lengths first so that no message is
 * the start of another. Libraries return such hashes as a BigInt or a Buffer, which costs more than the hashing.
 */
export class IdHasher {
  readonly #secret: readonly number[]

  constructor(secret: Buffer) {
    this.#secret = [0, 4, 8, 12].map((at) => secret.readInt32LE(at))
  }

  hash(key: string, id: string): Hash {
    const [s0, s1, s2, s3] = this.#secret
    let a = s0 ^ key.length
    let b = s1 ^ id.length
    let c = s2 ^ wordAt(key, 0)
    let d = s3 ^ wordAt(key, 2)
    let text = key
    let inKey = true
    for (let at = 4; ; at += 8) {
      for (let round = 0; round < ROUNDS; round++) {
        a = (a + b) | 0
        b = rotate(b, 5) ^ a
        c = (c + d) | 0
        d = rotate(d, 8) ^ c
        a = (rotate(a, 16) + d) | 0
        d = rotate(d, 13) ^ a
        c = (c + b) | 0
        b = rotate(b, 7) ^ c
        c = rotate(c, 16)
      }
      if (inKey && at >= key.length) {
        inKey = false
        text = id
        at = 0
      }
      if (at >= text.length) return { h0: a ^ s0, h1: b ^ s1, h2: c ^ s2, h3: d ^ s3 }
      a ^= wordAt(text, at)
      b ^= wordAt(text, at + 2)
      c ^= wordAt(text, at + 4)
      d ^= wordAt(text, at + 6)
    }
  }
}

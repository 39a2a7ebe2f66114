/** What an entry does. It may do several. */
export const INDEXED = 1
export const JOINS_PENDING = 2
export const LEAVES_PENDING = 4
/** The first entry of a compacted pending log. What the log held before it no longer counts. */
export const RESTARTS_PENDING = 8

const TARGET_BYTES = 64 * 1024
const NEWLINE = 0x0a

export interface BlockEntry {
  readonly id: string
  /** NaN for none. */
  readonly version: number
  readonly flags: number
  /** The encoded value: one line. */
  readonly text: string
}

/** A key, then the id, version and flags of each of its entries. */
type Section = [key: string, ...fields: (string | number | null)[]]

/** A block is lines of text: a JSON list of sections, then one value for each entry. */
export class BlockWriter {
  readonly #sections: Section[] = []
  readonly #lines: string[] = ['']
  #size = 0

  get full(): boolean {
    return this.#size >= TARGET_BYTES
  }

  add(key: string, { id, version, text }: Omit<BlockEntry, 'flags'>, flags: number): void {
    if (this.#sections.at(-1)?.[0] !== key) {
      this.#sections.push([key])
      this.#size += key.length
    }
    this.#sections[this.#sections.length - 1].push(id, Number.isNaN(version) ? null : version, flags)
    this.#lines.push(text)
    this.#size += id.length + text.length
  }

  finish(): Buffer {
    this.#lines[0] = JSON.stringify(this.#sections)
    this.#lines.push('')
    return Buffer.from(this.#lines.join('\n'))
  }
}

export class BlockReader {
  readonly #bytes: Buffer
  /** Each key's section, and the line of its first value. */
  readonly #sections = new Map<string, { section: Section; line: number }>()
  readonly #lineEnds: number[]

  constructor(bytes: Buffer) {
    this.#bytes = bytes
    this.#lineEnds = [bytes.indexOf(NEWLINE)]
    let line = 1
    for (const section of JSON.parse(bytes.toString('utf8', 0, this.#lineEnds[0])) as Section[]) {
      this.#sections.set(section[0], { section, line })
      line += (section.length - 1) / 3
    }
  }

  /** Visits the indexed entries in order, without reading their values. */
  index(visit: (key: string, id: string, version: number) => void): void {
    for (const [key, { section }] of this.#sections) {
      for (let at = 1; at < section.length; at += 3) {
        if ((section[at + 2] as number) & INDEXED) visit(key, section[at] as string, versionAt(section, at))
      }
    }
  }

  /** The key's entries that have one of these flags, in order; with `id`, that id's alone. */
  entries(key: string, anyOf: number, id?: string): BlockEntry[] {
    const { section, line } = this.#sections.get(key) ?? { section: [key] as Section, line: 0 }
    const entries: BlockEntry[] = []
    for (let at = 1; at < section.length; at += 3) {
      const flags = section[at + 2] as number
      if (!(flags & anyOf) || (id !== undefined && section[at] !== id)) continue
      const text = this.#line(line + (at - 1) / 3)
      entries.push({ id: section[at] as string, version: versionAt(section, at), flags, text })
    }
    return entries
  }

  #line(line: number): string {
    const ends = this.#lineEnds
    while (ends.length <= line) ends.push(this.#bytes.indexOf(NEWLINE, ends[ends.length - 1] + 1))
    return this.#bytes.toString('utf8', ends[line - 1] + 1, ends[line])
  }
}

function versionAt(section: Section, at: number): number {
  return (section[at + 1] as number | null) ?? Number.NaN
}

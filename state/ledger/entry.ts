import { type BlockEntry, INDEXED } from './block.ts'

const ENTRY_BYTES = 160
const STORED_ENTRY_BYTES = 64
const COPY_BYTES_PER_CHAR = 2

/** A ledger entry in memory. */
export class Entry implements BlockEntry {
  key: string
  readonly id: string
  readonly version: number
  readonly flags: number
  readonly text: string
  /** An estimate of the memory held. */
  readonly bytes: number
  /** 0 until a checkpoint has put it in a block. */
  block = 0
  /** Its position in the tail, if it is indexed. */
  position = 0
  /** The value itself, for the first reader to keep. Undefined once taken or dropped. */
  copy: unknown
  /** The pending list that it joins or leaves. */
  list: { readonly settled: boolean; readonly blocks: number[] } | undefined

  constructor(key: string, id: string, version: number, flags: number, text: string, copy?: unknown) {
    this.key = key
    this.id = id
    this.version = version
    this.flags = flags
    this.text = text
    this.copy = copy
    this.bytes = ENTRY_BYTES + id.length + text.length * (copy === undefined ? 1 : 1 + COPY_BYTES_PER_CHAR)
  }

  /** What it adds to a checkpoint. */
  get storedBytes(): number {
    return STORED_ENTRY_BYTES + this.id.length + this.text.length
  }

  /** An entry whose list was settled before the checkpoint must not turn up in the key's next list. */
  get storedFlags(): number {
    return this.list?.settled ? this.flags & INDEXED : this.flags
  }
}

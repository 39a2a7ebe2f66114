import { type BlockEntry, INDEXED } from './block.ts'

const ENTRY_BYTES = 160

/** A ledger entry in memory. */
export class Entry implements BlockEntry {
  readonly key: string
  readonly id: string
  readonly version: number
  readonly flags: number
  readonly text: string
  /** 0 until a checkpoint has put it in a block. */
  block = 0
  /** Its position in the tail, if it is indexed. */
  position = 0
  /** The pending list that it joins or leaves. */
  list: { readonly settled: boolean; readonly blocks: number[] } | undefined

  constructor(key: string, id: string, version: number, flags: number, text: string) {
    this.key = key
    this.id = id
    this.version = version
    this.flags = flags
    this.text = text
  }

  /** An estimate of the memory held. */
  get bytes(): number {
    return ENTRY_BYTES + this.id.length + this.text.length
  }

  /** An entry whose list was settled before the checkpoint must not turn up in the key's next list. */
  get storedFlags(): number {
    return this.list?.settled ? this.flags & INDEXED : this.flags
  }
}

/** How to undo what the unit of work in progress has changed. */
export class Journal {
  /** It keeps its room from unit to unit. */
  readonly #undo: ((() => void) | undefined)[] = []
  #length = 0

  record(undo: () => void): void {
    this.#undo[this.#length++] = undo
  }

  keep(): void {
    while (this.#length > 0) this.#undo[--this.#length] = undefined
  }

  rollBack(): void {
    for (let at = this.#length - 1; at >= 0; at--) this.#undo[at]?.()
    this.keep()
  }
}

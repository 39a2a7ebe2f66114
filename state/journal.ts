/** How to undo what the unit of work in progress has changed. */
export class Journal {
  #undo: (() => void)[] = []

  record(undo: () => void): void {
    this.#undo.push(undo)
  }

  keep(): void {
    if (this.#undo.length > 0) this.#undo = []
  }

  rollBack(): void {
    for (const undo of this.#undo.reverse()) undo()
    this.keep()
  }
}

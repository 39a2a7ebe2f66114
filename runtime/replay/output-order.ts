/** Puts lines that were checkpointed together, and so come topic by topic, back in the order in which they were emitted. */
export class OutputOrder {
  #topics: string[] = []
  readonly #lines = new Map<string, string[]>()

  get waiting(): number {
    return this.#topics.length
  }

  emitted(topic: string): void {
    this.#topics.push(topic)
  }

  committed(topic: string, line: string): void {
    const lines = this.#lines.get(topic)
    if (lines) lines.push(line)
    else this.#lines.set(topic, [line])
  }

  /** Call it after a checkpoint. What went to an internal topic has no line. */
  take(): string {
    const queues = new Map([...this.#lines].map(([topic, lines]) => [topic, lines.values()]))
    const text = this.#topics.map((topic) => queues.get(topic)?.next().value ?? '').join('')
    this.#topics = []
    this.#lines.clear()
    return text
  }
}

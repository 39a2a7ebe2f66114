import type { NewDeadLetter, Resolution } from '../../state/dead-letter.ts'
import type { TableStep } from '../../topology/step.ts'
import type { Destination } from '../plan.ts'
import { copyToTopic, sizeOfDeadLetter } from './dead-letter.ts'
import { type OnOutput, Outputs } from './outputs.ts'
import { countName, LETTERS_STORED, Tally } from './tally.ts'
import type { RowEmit } from './unit.ts'

export interface ResultsHost {
  readonly plan: { readonly deadLetters: Destination | undefined }
  readonly onOutput?: OnOutput
}

/** All that a task has produced since its last checkpoint, apart from state. */
export class Results {
  readonly outputs: Outputs
  readonly tally = new Tally()
  readonly rows = new Map<TableStep, RowEmit[]>()
  readonly deadLetters: NewDeadLetter[] = []
  readonly resolutions: Resolution[] = []
  /** The ids of commands carried out. */
  readonly commands: number[] = []
  readonly #host: ResultsHost
  readonly #partition: number
  #bytes = 0

  constructor(host: ResultsHost, partition: number) {
    this.#host = host
    this.#partition = partition
    this.outputs = new Outputs(host.onOutput)
  }

  get bytes(): number {
    return this.outputs.bytes + this.#bytes
  }

  addRow(emit: RowEmit): void {
    const rows = this.rows.get(emit.step)
    if (rows) rows.push(emit)
    else this.rows.set(emit.step, [emit])
    this.#bytes += emit.size
  }

  /** The dead-letter topic gets a copy of a record's first failure only. */
  addLetter(letter: NewDeadLetter): void {
    const { id, state, step, code, attempts } = letter
    const { deadLetters: topic } = this.#host.plan
    this.deadLetters.push(letter)
    this.#bytes += sizeOfDeadLetter(letter)
    if (id === undefined) this.tally.add(LETTERS_STORED, 1)
    this.tally.add(state === 'parked' ? countName('parked', step) : countName('dead-lettered', step, code), 1)
    if (topic && state === 'open' && attempts === 0) copyToTopic(letter, topic, this.#partition, this.outputs)
  }
}

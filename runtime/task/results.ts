import type { NewDeadLetter } from '../../state/backend.ts'
import { type OnOutput, Outputs } from './outputs.ts'
import { Tally } from './tally.ts'

/** All that a task has produced since its last checkpoint, apart from state. */
export class Results {
  readonly outputs: Outputs
  readonly tally = new Tally()
  readonly deadLetters: NewDeadLetter[] = []
  /** The ids of commands carried out. */
  readonly commands: number[] = []
  deadLetterBytes = 0

  constructor(onOutput: OnOutput) {
    this.outputs = new Outputs(onOutput)
  }

  get bytes(): number {
    return this.outputs.bytes + this.deadLetterBytes
  }
}

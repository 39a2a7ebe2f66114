import type { NewDeadLetter } from '../../state/backend.ts'
import { Outputs } from './outputs.ts'
import { Tally } from './tally.ts'

/** All that a task has produced since its last checkpoint, apart from state. */
export class Results {
  readonly outputs = new Outputs()
  readonly tally = new Tally()
  readonly deadLetters: NewDeadLetter[] = []
  /** The ids of commands carried out. */
  readonly commands: number[] = []
  deadLetterBytes = 0

  get bytes(): number {
    return this.outputs.bytes + this.deadLetterBytes
  }
}

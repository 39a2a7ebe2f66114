import { inspect } from 'node:util'

/** Every Millrace error has a stable `code`. The subclass says how one recovers. */
export class MillraceError extends Error {
  readonly code: string

  constructor(code: string, message: string, options?: ErrorOptions) {
    super(message, options)
    this.name = new.target.name
    this.code = code
  }
}

/** An option, a variable or a server is set up wrongly. Fix it and start again. */
export class ConfigError extends MillraceError {}

/** The topology cannot run as written, or not on these topics or this stored state. */
export class TopologyError extends MillraceError {}

/** One record is at fault. It is dead-lettered and its neighbours go on. */
export class RecordError extends MillraceError {
  /** It has no stack, which would cost more than the rest of a dead letter. */
  constructor(code: string, message: string, options?: ErrorOptions) {
    const { stackTraceLimit } = Error
    Error.stackTraceLimit = 0
    super(code, message, options)
    Error.stackTraceLimit = stackTraceLimit
  }
}

/** The record came too soon, or too late. Its dead letter holds nothing up, since later records cannot wrong it. */
export class MistimedRecordError extends RecordError {}

/** Going on could lose or repeat records, so the task stops until an operator acts. */
export class StopError extends MillraceError {}

/** Kafka or MySQL did not answer, or refused for now. What was asked may or may not have happened. */
export class UnavailableError extends MillraceError {}

/** This instance's claim, generation or publisher is out of date. It takes its tasks over again. */
export class FencedError extends MillraceError {}

/** A user's table cannot be written for now. The tasks that need it wait, and the others go on. */
export class TableError extends MillraceError {}

/** The message of anything that can be thrown. */
export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : typeof error === 'string' ? error : inspect(error)
}

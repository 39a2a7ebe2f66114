/** One result of checking a deploy. Only `fail` would keep the app from running, or let it lose data. */
export interface Finding {
  readonly subject: string
  readonly level: 'ok' | 'warn' | 'fail'
  readonly message: string
}

/** `problem` is empty or undefined if there is none. */
export function finding(
  subject: string,
  level: 'warn' | 'fail',
  problem: string | false | undefined,
  fine: string,
): Finding {
  return problem ? { subject, level, message: problem } : { subject, level: 'ok', message: fine }
}

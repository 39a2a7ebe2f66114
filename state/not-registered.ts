import { MillraceError } from '../core/errors.ts'

export function notRegistered(name: string): MillraceError {
  return new MillraceError('NOT_REGISTERED', `"${name}" was used before it was registered with the backend.`)
}

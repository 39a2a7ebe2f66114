type Log = (fields: object, message: string) => void

/** The part of pino's interface that Millrace uses. */
export interface Logger {
  info: Log
  warn: Log
  error: Log
}

const ignore: Log = () => {}

export const silentLogger: Logger = { info: ignore, warn: ignore, error: ignore }

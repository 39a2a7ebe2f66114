// Preloaded into each instance. On SIGUSR2 it shifts `Date` by the milliseconds in a file, as a stepped host clock
// would, and writes the time that the process now sees into a second file.
import { readFileSync, writeFileSync } from 'node:fs'

const file = process.env.CHAOS_SKEW_FILE!
const trueNow = Date.now
let skewMs = 0

Date.now = () => trueNow() + skewMs
globalThis.Date = new Proxy(Date, {
  construct: (target, args, subclass) => Reflect.construct(target, args.length > 0 ? args : [Date.now()], subclass),
})

process.on('SIGUSR2', () => {
  skewMs = Number(readFileSync(file, 'utf8'))
  writeFileSync(`${file}.seen`, new Date().toISOString())
})

import { program } from 'commander'
import { simulate } from './simulate.ts'

const { first, seeds, log } = program
  .option('--first <seed>', 'the first seed', Number, 1)
  .option('--seeds <count>', 'how many seeds to run', Number, 10_000)
  .option('--log', 'print every call and fault')
  .parse()
  .opts()

const faults = {}
let failed = 0
for (let seed = first; seed < first + seeds; seed++) {
  const world = await simulate(seed).catch((error) => {
    failed++
    console.error(`${error.message}\n  ${log ? error.cause.stack : error.cause.message.split('\n')[0]}`)
    return error.world
  })
  if (log) console.log(world.log.join('\n'))
  for (const [fault, count] of Object.entries(world.faults)) faults[fault] = (faults[fault] ?? 0) + count
}
console.log('Faults:', faults)
console.log(`${seeds - failed} seeds passed, ${failed} failed`)
process.exitCode = failed > 0 ? 1 : 0

import { Option, program } from 'commander'
import { compare } from './compare.ts'
import { randomHistory } from './histories.ts'
import { OPERATORS } from './operators.ts'

const names = Object.keys(OPERATORS)
const { operators, first, histories } = program
  .addOption(new Option('--operators <names...>').choices(names).default(names, 'all'))
  .option('--first <seed>', 'the first seed', Number, 1)
  .option('--histories <count>', 'how many for each operator', Number, 1000)
  .parse()
  .opts()

const all = operators.flatMap((name) => Array.from({ length: histories }, (_, at) => randomHistory(name, first + at)))
const totals = { same: 0, different: 0 }
let tally = { results: 0, different: 0 }
for await (const { operator, seed, results, difference } of compare(all)) {
  totals[difference ? 'different' : 'same']++
  tally.results += results
  if (difference && tally.different++ === 0) console.log(`${operator}, seed ${seed}: ${JSON.stringify(difference)}`)
  if (seed < first + histories - 1) continue
  console.log(`${operator}: ${histories} histories, ${tally.results} results, ${tally.different} histories differ`)
  tally = { results: 0, different: 0 }
}
console.log(`${totals.same} histories agree, ${totals.different} differ`)
process.exitCode = totals.same === all.length ? 0 : 1

import { readFileSync } from 'node:fs'
import { resolve } from 'node:path'
import { program } from 'commander'
import { messageOf } from '../../core/errors.ts'
import { printable } from '../../core/printable.ts'
import { json } from '../../core/serde.ts'
import { caseFile } from './case-format.ts'
import { runCase } from './run-case.ts'

const [path] = program.argument('<file>', 'a JSON file of cases').parse().args
const totals = { passed: 0, failed: 0 }

function fail(subject: string, error: unknown) {
  totals.failed++
  console.log(printable(`FAIL ${subject}: ${messageOf(error)}`))
}

try {
  // npm runs scripts in the project's root.
  const { cases } = json(caseFile).decode(readFileSync(resolve(process.env.INIT_CWD ?? '', path)))
  for (const [at, each] of cases.entries()) {
    await runCase(each).then(
      () => totals.passed++,
      (error) => fail(each?.id ?? `case ${at + 1}`, error),
    )
  }
} catch (error) {
  fail(path, error)
}
console.log(`${totals.passed} passed, ${totals.failed} failed`)
process.exitCode = totals.failed > 0 ? 1 : 0

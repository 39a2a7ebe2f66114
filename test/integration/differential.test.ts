import { expect, test } from 'vitest'
import { onPath } from '../../scripts/services/install-tool.ts'
import { compare } from '../differential/compare.ts'
import { randomHistory } from '../differential/histories.ts'
import { OPERATORS } from '../differential/operators.ts'

const SEEDS = [1, 2, 3, 4, 5]

test.skipIf(!process.env.CI && !onPath('mvn'))('each operator gives what Kafka Streams gives', async () => {
  const operators = Object.keys(OPERATORS)
  const outcomes = await Array.fromAsync(
    compare(operators.flatMap((name) => SEEDS.map((seed) => randomHistory(name, seed)))),
  )
  expect(outcomes.filter(({ difference }) => difference)).toEqual([])
  expect([...new Set(outcomes.filter(({ results }) => results > 0).map(({ operator }) => operator))]).toEqual(operators)
})

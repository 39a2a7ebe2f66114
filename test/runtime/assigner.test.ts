import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import { assign } from '../../runtime/instance/assigner.ts'

const WIDTHS = { first: 7, second: 12 }

function rebalance(members, before = new Map(), widths = WIDTHS) {
  const offers = (member) =>
    Object.entries(widths).map(([stage, tasks]) => ({
      stage,
      tasks,
      topics: { [stage]: tasks },
      owned: (before.get(member) ?? []).filter(({ topic }) => topic === stage).map(({ partition }) => partition),
    }))
  return assign(new Map(members.map((member) => [member, offers(member)])))
}

test('whoever comes and goes, each task has one owner, each stage is balanced, and no task moves in vain', async () => {
  const groups = fc.array(fc.subarray([...'abcdefghi'], { minLength: 1 }), { minLength: 2, maxLength: 6 })
  const property = fc.property(groups, (history) => {
    let before = new Map()
    for (const members of history) {
      const after = rebalance(members, before)
      for (const [stage, tasks] of Object.entries(WIDTHS)) {
        const of = (assignment, member) =>
          (assignment.get(member) ?? []).filter(({ topic }) => topic === stage).map(({ partition }) => partition)
        const shares = members.map((member) => of(after, member))
        expect(shares.flat().sort((a, b) => a - b)).toEqual([...Array(tasks).keys()])
        const sizes = shares.map(({ length }) => length)
        expect(Math.max(...sizes) - Math.min(...sizes)).toBeLessThanOrEqual(1)
        for (const member of members) {
          const kept = of(before, member).filter((partition) => of(after, member).includes(partition))
          expect(kept.length).toBe(Math.min(of(before, member).length, of(after, member).length))
        }
      }
      expect(rebalance(members, after)).toEqual(after)
      before = after
    }
  })
  await fc.assert(property, { seed: 1, numRuns: 200 })
})

test('stages of one task each go to different members', () => {
  const assigned = rebalance(['a', 'b'], new Map(), { first: 1, second: 1 })
  expect([...assigned.values()].map(({ length }) => length)).toEqual([1, 1])
})

test('in a rolling deploy, a member gets only the stages and partitions that it knows', () => {
  const offer = (stage, tasks) => ({ stage, tasks, topics: { [stage]: tasks }, owned: [] })
  const assigned = assign(
    new Map([
      ['old', [offer('kept', 1)]],
      ['new', [offer('kept', 3), offer('added', 2)]],
    ]),
  )
  expect(assigned.get('old').every(({ topic, partition }) => topic === 'kept' && partition === 0)).toBe(true)
  expect([...assigned.values()].flat()).toHaveLength(5)
})

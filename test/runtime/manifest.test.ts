import { expect, test } from 'vitest'
import { json, store, topic, topology } from '../../index.ts'
import { admit, manifestOf } from '../../runtime/setup/manifest.ts'

const input = topic('input', { value: json() })

function release({ stores = ['total'], sink = 'output', group = 'by-key', before = 0, after = 0 } = {}) {
  const filtered = (stream, count) => (count > 0 ? filtered(stream.filter(Boolean), count - 1) : stream)
  return manifestOf(
    topology('app', (builder) => {
      filtered(filtered(builder.stream(input), before).groupBy(group, String), after)
        .process('add', { stores: stores.map((name) => store(name)), process() {} })
        .to(topic(sink, { value: json() }))
    }),
  )
}

const deploy = (...releases) => releases.reduce((history, next) => admit(history, next, undefined), undefined)

test('a store can be added, rolled back and added again', () => {
  const added = release({ stores: ['total', 'more'] })
  expect(deploy(release(), added, release(), added)).toEqual([release(), added])
})

test('steps without state can be added and removed', () => {
  expect(deploy(release({ before: 1 }), release({ before: 2, after: 1 }), release({ after: 1 }))).toHaveLength(3)
})

test.each([
  [{ stores: ['renamed'] }, /- stage by-key keeps value store total\n {2}\+ stage by-key keeps value store renamed/],
  [{ group: 'regrouped' }, /- stage by-key keeps value store total/],
  [{ sink: 'shadow' }, /- stage by-key writes output.*MILLRACE_NAMESPACE/s],
])('a change that strands something is refused with a diff: %o', (change, diff) => {
  expect(() => deploy(release(), release(change))).toThrow(diff)
})

test('a step that crosses a repartition is refused, since records in between would skip it', () => {
  expect(() => deploy(release({ after: 1 }), release({ before: 1 }))).toThrow(
    'a filter step moves from stage by-key to stage input',
  )
})

test('the code in the refusal lets that change through, and no other', () => {
  const history = deploy(release())
  const renamed = release({ stores: ['renamed'] })
  let code = ''
  try {
    admit(history, renamed, undefined)
  } catch (error) {
    code = /MILLRACE_ACCEPT_CHANGE=(\w+)/.exec(error.message)![1]
  }
  expect(() => admit(history, release({ sink: 'shadow' }), code)).toThrow('differs')
  const accepted = admit(history, renamed, code)
  expect(accepted).toEqual([renamed])
  expect(() => admit(accepted, release(), code)).toThrow('differs')
})

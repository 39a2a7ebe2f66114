import { json, topic, topology } from 'millrace'
import { expect, test } from 'vitest'
import { numbers, output } from './fixtures.ts'

const app = topology(
  'test',
  (builder) => {
    const { odd } = builder.stream(numbers).split({ odd: (n) => n % 2 === 1 })
    odd.groupBy('by', String).batch('all', { maxWait: '1m' }).to(output)
  },
  { deadLetterTopic: 'dead' },
)

test('the text lists stages, steps, stores and punctuators', () => {
  expect(app.describe()).toMatchInlineSnapshot(`
    "Topology test
      Stage input
        input: read topic input -> split#1
        split#1: split -> by#key (odd)
        by#key: groupBy -> by#write
        by#write: write internal topic by
      Stage by
        by: read internal topic by -> all
        all: batch -> to#1
          stores: all-open (value), all-items (ledger), all-sealed (ledger)
          punctuators: idle, max-wait, max-size, max-bytes, manual
        to#1: write topic output
      Dead letters are copied to topic dead
    "
  `)
})

test('Mermaid has a subgraph for each stage, and a dotted line through each topic', () => {
  expect(app.describe('mermaid')).toMatchInlineSnapshot(`
    "flowchart TD
      subgraph stage0["stage input"]
        s0(["read topic input"])
        s1["split"]
        s2["groupBy"]
        s3(["write internal topic by"])
      end
      subgraph stage1["stage by"]
        s4(["read internal topic by"])
        s5["batch all<br>stores: all-open (value), all-items (ledger), all-sealed (ledger)<br>punctuators: idle, max-wait, max-size, max-bytes, manual"]
        s6(["write topic output"])
      end
      s0 --> s1
      s1 -->|"odd"| s2
      s2 --> s3
      s3 -.-> s4
      s4 --> s5
      s5 --> s6
    "
  `)
})

test("a user's topic is not confused with an internal one of the same name", () => {
  const sink = topic('by', { value: json() })
  const namesakes = topology('test', (builder) => builder.stream(numbers).groupBy('by', String).to(sink))
  expect(namesakes.describe('mermaid').match(/-\.->/g)).toHaveLength(1)
})

test('an unknown format is refused with the choices', () => {
  expect(() => app.describe('dot' as never)).toThrow(/'dot'.*text.*mermaid/)
})

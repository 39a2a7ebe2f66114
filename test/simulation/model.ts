import assert from 'node:assert/strict'
import { IDLE_MS, MAX_SIZE, MAX_WAIT_MS } from './job.ts'

const sorted = (values) => values.map(String).sort()
const valuesOf = (world, topic) => world.read(topic).map(({ key, text }) => ({ ...JSON.parse(text), outputKey: key }))

/** Holds the world's topics and database to what was sent. Throws at the first promise broken. */
export async function checkPromises(world, sent) {
  const readable = sent.filter(({ garbage }) => !garbage)
  const good = readable.filter(({ throws }) => !throws)
  const bad = sent.filter((order) => !good.includes(order))

  const copies = valuesOf(world, 'copies')
  assert.deepEqual(
    sorted(copies.map(({ serial }) => serial)),
    sorted(readable.map(({ serial }) => serial)),
    'each record is copied once',
  )
  checkOrder(copies, 'copies')
  checkNumbering(valuesOf(world, 'running'), good, sent)
  const batched = checkBatches(valuesOf(world, 'batches'), good)

  const serialOf = (text) => /\d+/.exec(/serial\D*\d+/.exec(text)![0])![0]
  const letters = await world.backend.deadLetters.read({}, 0, Infinity)
  const expected = sorted(bad.map(({ serial }) => serial))
  assert.deepEqual(
    sorted(letters.map(({ value }) => serialOf(String(value)))),
    expected,
    'each bad record is one dead letter',
  )
  assert.deepEqual(
    sorted(world.read('dead').map(({ text }) => serialOf(text))),
    expected,
    'each dead letter is copied once',
  )

  const counts = {}
  for (const { progress } of await world.backend.readTasks()) {
    for (const [name, count] of Object.entries(JSON.parse(progress ?? '{}').counts ?? {}))
      counts[name] = (counts[name] ?? 0) + count
  }
  const total = (prefix) =>
    Object.keys(counts).reduce((sum, name) => sum + (name.startsWith(prefix) ? counts[name] : 0), 0)
  assert.equal(total('read orders'), sent.length, 'every record is counted as read')
  assert.equal(batched + total('dropped') + total('dead-lettered'), sent.length, 'the counts add up')
}

function checkOrder(records, topic) {
  for (const same of Map.groupBy(records, ({ partition }) => partition).values()) {
    const serials = same.map(({ serial }) => serial)
    assert.deepEqual(
      serials,
      serials.toSorted((a, b) => a - b),
      `${topic} keeps the order of each input partition`,
    )
  }
}

function checkNumbering(outputs, good, sent) {
  assert.deepEqual(
    sorted(outputs.map(({ serial }) => serial)),
    sorted(good.map(({ serial }) => serial)),
    'each record is numbered once',
  )
  for (const same of Map.groupBy(outputs, ({ outputKey }) => outputKey).values()) {
    same.forEach(({ number, previous }, at) => {
      assert.equal(number, at + 1, 'each record changes state once')
      assert.equal(previous, same[at - 1]?.serial, 'a map store holds what was last written')
    })
    checkOrder(
      same.map(({ serial }) => sent[serial]),
      'running',
    )
  }
}

function checkBatches(batches, good) {
  const firstSent = new Map(good.toReversed().map((order) => [order.id, order]))
  const items = batches.flatMap((batch) => batch.items)
  assert.deepEqual(
    sorted(items.map(({ id }) => id)),
    sorted([...firstSent.keys()]),
    'each order is in exactly one batch',
  )
  assert.equal(new Set(batches.map(({ id }) => id)).size, batches.length, 'each batch has an id of its own')
  for (const same of Map.groupBy(batches, ({ outputKey }) => outputKey).values()) {
    same.forEach(({ reason, items, openedAt, sealedAt }, at) => {
      assert.equal(items.length === MAX_SIZE, reason === 'max-size', 'a full batch is sealed at once')
      if (reason === 'max-wait') assert.ok(sealedAt >= openedAt + MAX_WAIT_MS, 'max-wait is never early')
      if (reason !== 'idle') return
      const quietUntil = Math.max(...items.map(({ sentAt }) => sentAt)) + IDLE_MS
      assert.ok(sealedAt >= quietUntil, 'idle is never early')
      for (const { id } of same.slice(at + 1).flatMap((later) => later.items)) {
        assert.ok(firstSent.get(id).sentAt >= quietUntil, 'a backlog is not silence')
      }
    })
  }
  return items.length
}

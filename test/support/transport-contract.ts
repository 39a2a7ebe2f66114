import { describe, expect, test } from 'vitest'
import { FencedError, StopError, UnavailableError } from '../../core/errors.ts'
import { KIB, MIB } from '../../core/units.ts'
import { uniqueName } from './services.ts'
import { batchOf, follow, publish, readyPublisher, recordsOf, TIMESTAMP } from './transport-probes.ts'
import { failure, scenesOf, type TransportWorld } from './transport-scene.ts'

/** The behaviour that every transport must show. `createWorld` is called inside each test. */
export function transportContract(createWorld: () => TransportWorld): void {
  const { scene, sceneWithMember } = scenesOf(createWorld)

  describe('topics', () => {
    test('a topic is described with its rules, and a missing one is left out and not created', async () => {
      const rules = { maxBatchBytes: 5000, compacted: true, maxFutureMs: 1000, maxPastMs: 2000 }
      const { transport, topic } = await scene(rules)
      const missing = uniqueName('missing')
      const expected = {
        id: expect.any(String),
        partitions: 2,
        replicas: 1,
        retentionMs: expect.any(Number),
        keepsCompression: true,
        ...rules,
      }
      expect(await transport.describeTopics([topic, missing, topic])).toEqual(new Map([[topic, expected]]))
      expect(await transport.describeTopics([missing])).toEqual(new Map())
      expect(await transport.describeTopics([])).toEqual(new Map())
    })

    test('an internal topic takes any timestamp, serves at once, and is created only once', async () => {
      const { transport, connect } = await scene()
      const topic = uniqueName('internal')
      const shape = { partitions: 3, replicas: 1, maxBatchBytes: 5 * MIB }
      await Promise.all([transport, connect()].map((each) => each.createInternalTopic(topic, shape)))
      await publish(await readyPublisher(transport), { topic, partition: 2, batch: batchOf({ timestamp: 2 ** 45 }) })
      await transport.createInternalTopic(topic, { ...shape, partitions: 9 })
      const unlimited = { maxFutureMs: Number.POSITIVE_INFINITY, maxPastMs: Number.POSITIVE_INFINITY }
      expect((await transport.describeTopics([topic])).get(topic)).toMatchObject({ ...shape, ...unlimited })
    })

    test('offsets are listed by position and by time, in the order asked', async () => {
      const { transport, p0, p1 } = await scene()
      const publisher = await readyPublisher(transport)
      await publisher.send([{ ...p1, batch: batchOf(...[0, 10, 20].map((ms) => ({ timestamp: TIMESTAMP + ms }))) }])
      expect(await transport.listOffsets([p1, p0, p1], 'latest')).toEqual([3, 0, 3])
      expect(await transport.listOffsets([p1, p0], 'earliest')).toEqual([0, 0])
      expect(await transport.listOffsets([p1, p0], TIMESTAMP + 10)).toEqual([1, 0])
      expect(await transport.listOffsets([p1], TIMESTAMP + 11)).toEqual([2])
      expect(await transport.listOffsets([p1], TIMESTAMP + 21)).toEqual([3])
      expect(await transport.listOffsets([p1], -1)).toEqual([0])
      expect(await transport.listOffsets([], 'latest')).toEqual([])
      await expect(transport.listOffsets([{ ...p0, partition: 2 }], 'latest')).rejects.toThrow(UnavailableError)
    })

    test('a purge moves the start forward, never back and never past the end', async () => {
      const { transport, p0, until } = await scene()
      await publish(await readyPublisher(transport), { ...p0, batch: batchOf('a', 'b', 'c') })
      for (const offset of [2, 1, -1]) await transport.purge([{ ...p0, offset }])
      await expect(transport.purge([{ ...p0, offset: 99 }])).rejects.toThrow(UnavailableError)
      expect(await transport.listOffsets([p0], 'earliest')).toEqual([2])
      const feed = await follow(transport, p0, { offset: 2 })
      await until(() => expect(feed.values).toEqual(['c']))
    })

    test.each(['zstd', 'gzip', 'none'] as const)('a batch survives %s, and never grows', async (compression) => {
      const { transport, p0, until } = await scene()
      const noise = crypto.getRandomValues(new Uint8Array(4 * KIB))
      const plain = [batchOf('tiny'), batchOf(...Array(200).fill('the same again')), batchOf({ value: noise })]
      const packed = await Promise.all(plain.map((batch) => transport.compress(batch, compression)))
      for (const [index, batch] of packed.entries()) expect(batch.length).toBeLessThanOrEqual(plain[index].length)
      await publish(await readyPublisher(transport), ...packed.map((batch) => ({ ...p0, batch })))
      const feed = await follow(transport, p0)
      const expected = plain.flatMap(recordsOf).map(({ value }) => value)
      await until(() => expect(feed.records.map(({ value }) => value)).toEqual(expected))
    })
  })

  describe('reader', () => {
    test('an empty partition gets one delivery, and the next when records come', async () => {
      const { transport, p0, p1, until } = await scene()
      const [feed, idle] = [await follow(transport, p0), await follow(transport, p1)]
      const empty = { batches: [], nextOffset: 0, stableOffset: 0 }
      await until(() => expect([feed.deliveries, idle.deliveries]).toEqual([[empty], [empty]]))
      await publish(await readyPublisher(transport), { ...p0, batch: batchOf('a', 'b') })
      await until(() => expect(feed.deliveries.at(-1)).toMatchObject({ nextOffset: 3, stableOffset: 3 }))
      expect(feed.values).toEqual(['a', 'b'])
      expect(idle.deliveries).toEqual([empty])
    })

    test('null keys, tombstones, empty bytes and repeated headers arrive as they were sent', async () => {
      const { transport, p0, until } = await scene()
      const headers = [['trace', Buffer.from('1')] as const, ['trace', null] as const, ['é', Buffer.alloc(0)] as const]
      const records = [
        { key: null, value: Buffer.from('keyless'), timestamp: TIMESTAMP, headers },
        { key: Buffer.from('gone'), value: null, timestamp: TIMESTAMP - 5000, headers: [] },
        { key: Buffer.alloc(0), value: Buffer.alloc(0), timestamp: 0, headers: [] },
      ]
      await publish(await readyPublisher(transport), { ...p0, batch: batchOf(...records) })
      const feed = await follow(transport, p0)
      await until(() => expect(feed.records).toEqual(records.map((record, offset) => ({ ...record, offset }))))
    })

    test('an open transaction holds back what follows it, and an aborted one is skipped', async () => {
      const { transport, connect, p0, until } = await scene()
      const [slow, other] = [await readyPublisher(transport), await readyPublisher(transport)]
      await publish(slow, { ...p0, batch: batchOf('before') })
      await slow.send([{ ...p0, batch: batchOf('aborted', 'aborted') }])
      await publish(other, { ...p0, batch: batchOf('between') })
      const feed = await follow(transport, p0)
      await until(() => expect(feed.deliveries.at(-1)).toMatchObject({ nextOffset: 2, stableOffset: 2 }))
      expect(feed.values).toEqual(['before'])

      await slow.init()
      await publish(slow, { ...p0, batch: batchOf('after') })
      await until(() => expect(feed.offset).toBe(9))
      expect(feed.values).toEqual(['before', 'between', 'after'])
      const fromInside = await follow(connect(), p0, { offset: 3 })
      await until(() => expect(fromInside.values).toEqual(['between', 'after']))
    })

    test('a full feed gets nothing until it is woken, and holds up no other', async () => {
      const { transport, p0, p1, until } = await scene()
      const [full, open] = [await follow(transport, p0, { full: true }), await follow(transport, p1)]
      await publish(await readyPublisher(transport), { ...p0, batch: batchOf('a') }, { ...p1, batch: batchOf('b') })
      await until(() => expect(open.values).toEqual(['b']))
      expect(full.deliveries).toEqual([])
      full.full = false
      transport.reader.wake()
      await until(() => expect(full.values).toEqual(['a']))
    })

    test('a backlog comes about a mebibyte at a time, and a larger batch comes whole', async () => {
      const { transport, p0, until } = await scene({ maxBatchBytes: 4 * MIB })
      const sizes = [...Array(8).fill(300 * KIB), 3 * MIB, 300 * KIB]
      const batches = sizes.map((size) => ({ ...p0, batch: batchOf({ value: Buffer.alloc(size) }) }))
      await publish(await readyPublisher(transport), ...batches)
      const feed = await follow(transport, p0, { fillsUp: true })
      await until(() => expect(feed.full).toBe(true))
      expect(feed.records.length).toBeLessThanOrEqual(4)
      Object.assign(feed, { full: false, fillsUp: false })
      transport.reader.wake()
      await until(() => expect(feed.records.map(({ value }) => value?.length)).toEqual(sizes))
    })

    test('a removed feed gets no more calls', async () => {
      const { transport, p0, p1, until } = await scene()
      const [removed, kept] = [await follow(transport, p0), await follow(transport, p1)]
      await until(() => expect([removed.deliveries.length, kept.deliveries.length]).toEqual([1, 1]))
      transport.reader.remove(removed)
      const publisher = await readyPublisher(transport)
      for (const target of [p0, p1]) await publish(publisher, { ...target, batch: batchOf('a') })
      await until(() => expect(kept.values).toEqual(['a']))
      expect(removed.deliveries).toHaveLength(1)
    })

    test.each([
      ['before the start', 1, 'deleted before they were read'],
      ['past the end', 99, 'lost records'],
    ])('an offset %s fails the feed', async (_, offset, reason) => {
      const { transport, p0, until } = await scene()
      await publish(await readyPublisher(transport), { ...p0, batch: batchOf('a', 'b', 'c') })
      await transport.purge([{ ...p0, offset: 2 }])
      const feed = await follow(transport, p0, { offset })
      await until(() => expect(feed.failures).toEqual([failure(StopError, 'OFFSET_OUT_OF_RANGE')]))
      expect(feed.failures[0].message).toContain(reason)
      expect(feed.deliveries).toEqual([])
    })

    test('a topic that is deleted and created again fails its feed', async () => {
      const { transport, topic, p0, until, createTopic, deleteTopic } = await scene()
      const feed = await follow(transport, p0)
      await until(() => expect(feed.deliveries).toHaveLength(1))
      await deleteTopic(topic)
      await createTopic(topic, 2)
      await until(() => expect(feed.failures).toEqual([failure(StopError, 'TOPIC_RECREATED')]))
      expect((await transport.describeTopics([topic])).get(topic)?.id).not.toBe(feed.topicId)
    })
  })

  describe('member', () => {
    test('members share the partitions, and the one that stays takes over from one that leaves', async () => {
      const { first, enrol, until } = await sceneWithMember()
      const second = enrol('b')
      await until(() => expect([first.owned, second.owned]).toEqual([[0], [1]]))
      expect(second.membership.generation).toBe(first.membership.generation)
      const { preparations } = second
      await second.member.leave()
      await until(() => expect(first.owned).toEqual([0, 1]))
      expect(second.preparations).toBe(preparations)
      await expect(second.member.confirm(second.membership)).rejects.toEqual(failure(FencedError, 'MEMBERSHIP_LOST'))
    })

    test('a member with no partitions still joins', async () => {
      const { first, enrol, until } = await sceneWithMember()
      const others = [enrol('b'), enrol('c')]
      await until(() => expect([first, ...others].map(({ owned }) => owned)).toEqual([[0], [1], []]))
    })

    test('a follower can start a rebalance, which ends the old membership', async () => {
      const { first, enrol, until } = await sceneWithMember()
      const second = enrol('b')
      await until(() => expect([first.owned, second.owned]).toEqual([[0], [1]]))
      const old = first.membership
      await first.member.confirm(old)
      second.member.rejoin()
      await until(() => expect(first.membership.generation).toBe(old.generation + 1))
      await expect(first.member.confirm(old)).rejects.toThrow(FencedError)
      await first.member.confirm(first.membership)
    })

    test('during beforeJoin the group is not stable, but the old generation can commit', async () => {
      const { transport, first, group, p0, enrol, until, outcome } = await sceneWithMember()
      const gate = Promise.withResolvers<void>()
      first.beforeJoin = () => gate.promise
      const second = enrol('b')
      await until(() => expect(first.preparations).toBe(2))
      await expect(first.member.confirm(first.membership)).rejects.toThrow(FencedError)
      const publisher = await readyPublisher(transport)
      await publisher.sendOffsets(group, first.membership, [{ ...p0, offset: 7, metadata: 'last' }])
      await publisher.commit()
      expect(second.joins).toEqual([])
      gate.resolve()
      await until(() => expect(second.owned).toEqual([1]))
      expect(await outcome(transport.groupOffsets(group, [p0]))).toMatchObject([{ offset: 7 }])
    })

    test('a member that is too slow to join is left out, and comes back as a new one', async () => {
      const { enrol, until } = await scene()
      const slow = enrol('a', 1500)
      await until(() => expect(slow.owned).toEqual([0, 1]))
      const { memberId } = slow.membership
      const gate = Promise.withResolvers<void>()
      slow.beforeJoin = () => gate.promise
      const prompt = enrol('b', 1500)
      await until(() => expect(prompt.owned).toEqual([0, 1]))
      gate.resolve()
      await until(() => expect([slow.owned, prompt.owned]).toEqual([[0], [1]]))
      expect(slow.membership.memberId).not.toBe(memberId)
    })

    test('a member whose transport closes is dropped when its session runs out', async () => {
      const { transport, first, enrol, until } = await sceneWithMember()
      const crashing = enrol('b', 1500, transport)
      await until(() => expect([first.owned, crashing.owned]).toEqual([[0], [1]]))
      await transport.close()
      await first.member.confirm(first.membership)
      await until(() => expect(first.owned).toEqual([0, 1]))
    })
  })

  describe('publisher', () => {
    test('records and offsets commit together, in order, and the batches can be sent again', async () => {
      const { transport, first, group, p0, p1, until, outcome } = await sceneWithMember()
      expect(await transport.groupOffsets(group, [p0, p1])).toEqual([undefined, undefined])
      const outputs = [p0, p1, p0, p0].map((target, index) => ({ ...target, batch: batchOf(`${index}a`, `${index}b`) }))
      const originals = outputs.map(({ batch }) => Buffer.from(batch))
      const publisher = await readyPublisher(transport)
      for (const offset of [5, 2 ** 40]) {
        await publisher.send(outputs)
        await publisher.sendOffsets(group, first.membership, [{ ...p1, offset, metadata: `marker ${offset}` }])
        await publisher.commit()
        const committed = { ...p1, offset, metadata: `marker ${offset}` }
        expect(await outcome(transport.groupOffsets(group, [p1, p0]))).toEqual([committed, undefined])
      }
      expect(outputs.map(({ batch }) => batch)).toEqual(originals)
      const feed = await follow(transport, p0)
      const once = ['0a', '0b', '2a', '2b', '3a', '3b']
      await until(() => expect(feed.values).toEqual([...once, ...once]))
    })

    test('the stable read waits for an open transaction, and gives up on one that stays open', async () => {
      const { transport, first, group, p0, p1, outcome } = await sceneWithMember()
      const publisher = await readyPublisher(transport)
      await publisher.sendOffsets(group, first.membership, [{ ...p0, offset: 1, metadata: '' }])
      await expect(outcome(transport.groupOffsets(group, [p0]))).rejects.toEqual(
        failure(UnavailableError, 'OFFSETS_UNSTABLE'),
      )
      expect(await transport.peekGroupOffsets(group, [p0])).toEqual([undefined])
      const reading = transport.groupOffsets(group, [p0])
      expect(await transport.groupOffsets(group, [p1])).toEqual([undefined])
      await publisher.commit()
      expect(await outcome(reading)).toEqual([{ ...p0, offset: 1, metadata: '' }])
      expect(await transport.peekGroupOffsets(group, [p0])).toMatchObject([{ offset: 1 }])
    })

    test.each(['send', 'sendOffsets', 'commit'] as const)(
      'a new epoch aborts the old, and fences its %s',
      async (call) => {
        const { transport, connect, first, group, p0, until, outcome } = await sceneWithMember()
        const id = uniqueName('publisher')
        const zombie = await readyPublisher(transport, id)
        const calls = {
          send: () => zombie.send([{ ...p0, batch: batchOf('zombie') }]),
          sendOffsets: () => zombie.sendOffsets(group, first.membership, [{ ...p0, offset: 1, metadata: '' }]),
          commit: () => zombie.commit(),
        }
        await calls.send()
        await calls.sendOffsets()
        await readyPublisher(connect(), id)
        await expect(calls[call]()).rejects.toEqual(failure(FencedError, 'PUBLISHER_FENCED'))
        await expect(zombie.commit()).rejects.toEqual(failure(FencedError, 'PUBLISHER_NOT_READY'))
        expect(await outcome(transport.groupOffsets(group, [p0]))).toEqual([undefined])

        await zombie.init()
        await publish(zombie, { ...p0, batch: batchOf('revived') })
        const feed = await follow(transport, p0)
        // The offsets tell a commit marker that the broker never wrote from a reader that has stalled.
        const told = () =>
          JSON.stringify(feed.deliveries.map(({ nextOffset, stableOffset }) => [nextOffset, stableOffset]))
        await until(() => expect(feed.values, told()).toEqual(['revived']))
      },
    )

    test('offsets of a past generation or an unknown member are refused, and the commit with them', async () => {
      const { transport, first, group, p0, until } = await sceneWithMember()
      const old = first.membership
      first.member.rejoin()
      await until(() => expect(first.joins).toHaveLength(2))
      for (const membership of [old, { ...first.membership, memberId: 'stranger' }]) {
        const publisher = await readyPublisher(transport)
        await expect(publisher.sendOffsets(group, membership, [{ ...p0, offset: 1, metadata: '' }])).rejects.toEqual(
          failure(FencedError, 'MEMBERSHIP_LOST'),
        )
        await expect(publisher.commit()).rejects.toEqual(failure(FencedError, 'PUBLISHER_NOT_READY'))
      }
    })

    test('an abandoned transaction times out, which frees readers and fences its publisher', async () => {
      const { transport, p0, until } = await scene()
      const stalled = await readyPublisher(transport)
      await stalled.send([{ ...p0, batch: batchOf('abandoned') }])
      await publish(await readyPublisher(transport), { ...p0, batch: batchOf('blocked') })
      const feed = await follow(transport, p0)
      await until(() => expect(feed.values).toEqual(['blocked']))
      await expect(stalled.commit()).rejects.toEqual(failure(FencedError, 'PUBLISHER_FENCED'))
    })

    test.each([
      ['a missing topic', {}, { topic: 'no-such-topic' }, 'does not exist'],
      ['a missing partition', {}, { partition: 2 }, 'does not exist'],
      ['a batch over the limit', { maxBatchBytes: 1000 }, { batch: batchOf('x'.repeat(2000)) }, 'max.message.bytes'],
      ['a null key on a compacted topic', { compacted: true }, { batch: batchOf({ key: null }) }, /key/],
      ['a timestamp too far ahead', { maxFutureMs: 1000 }, { batch: batchOf({ timestamp: 2 ** 45 }) }, 'timestamp'],
      ['a timestamp too far behind', { maxPastMs: 1000 }, { batch: batchOf({ timestamp: 1 }) }, 'timestamp'],
    ])('%s can never be published', async (_, rules, fault, reason) => {
      const { transport, p0 } = await scene(rules)
      const publisher = await readyPublisher(transport)
      const sending = publisher.send([{ ...p0, batch: batchOf('a'), ...fault }])
      await expect(sending).rejects.toEqual(failure(StopError, 'UNPUBLISHABLE'))
      await expect(sending).rejects.toThrow(reason)
      await expect(publisher.commit()).rejects.toEqual(failure(FencedError, 'PUBLISHER_NOT_READY'))
    })

    test('a topic that is deleted under a publisher can no longer be published to', async () => {
      const { transport, topic, p0, deleteTopic } = await scene()
      const publisher = await readyPublisher(transport)
      await publish(publisher, { ...p0, batch: batchOf('a') })
      await deleteTopic(topic)
      await expect(publisher.send([{ ...p0, batch: batchOf('b') }])).rejects.toEqual(
        failure(StopError, 'UNPUBLISHABLE'),
      )
    })
  })

  test('close rejects the calls in flight, and all later ones', async () => {
    const { transport, group, topic, p0, enrol, until } = await scene()
    const own = enrol('a', undefined, transport)
    await until(() => expect(own.joins).toHaveLength(1))
    const publisher = await readyPublisher(transport)
    await publisher.sendOffsets(group, own.membership, [{ ...p0, offset: 1, metadata: '' }])
    const inFlight = transport.groupOffsets(group, [p0]).catch((error: unknown) => error)
    await transport.close()
    const closed = failure(UnavailableError, 'TRANSPORT_CLOSED')
    expect(await inFlight).toEqual(closed)
    await expect(transport.describeTopics([topic])).rejects.toEqual(closed)
    await expect(transport.listOffsets([p0], 'latest')).rejects.toEqual(closed)
    await expect(own.member.confirm(own.membership)).rejects.toEqual(closed)
    await expect(publisher.commit()).rejects.toEqual(closed)
    await expect(publisher.init()).rejects.toEqual(closed)
    await expect(own.member.leave()).resolves.toBeUndefined()
  })
}

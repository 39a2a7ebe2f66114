import { describe, expect, test } from 'vitest'
import { connectAdmin, optionsFromEnv, topology } from '../../index.ts'
import { sqlSession } from '../support/mysql-apps.ts'
import { adding, Scene } from '../support/scene.ts'
import { kafkaBrokers, mysqlUrl } from '../support/services.ts'
import { sumOf } from '../support/sum-of.ts'

/** Running totals, in which text and whatever is in `bad` fail. */
async function setUp(context, onError?, env?) {
  const scene = await Scene.create(context, 2)
  const bad = []
  const check = (value) => {
    if (typeof value !== 'number' || bad.includes(value)) throw new Error(`Cannot add ${value}`)
    return value
  }
  const job = topology('job', (builder) =>
    builder
      .stream(scene.input, { onError })
      .groupBy('same', (_, key) => key)
      .mapValues(check)
      .process('add', adding)
      .to(scene.output),
  )
  const run = async (...args) => {
    const { status, output } = scene.launch(args)
    const code = await status
    return `${output()}exit ${code}`
  }
  const app = await scene.start(job, env)
  const letters = () => Array.fromAsync(app.admin.deadLetters())
  return { scene, job, bad, app, run, letters, expectLetters: (count) => expect.poll(letters).toHaveLength(count) }
}

describe.skipIf(!kafkaBrokers || !mysqlUrl)('dead-letters', () => {
  test('lists, shows, patches and discards, and what was parked follows in order', async (context) => {
    const { scene, app, run, expectLetters } = await setUp(context, 'hold-key')
    await scene.send([1, 'two\u001b[2J', 4, 'eight', 16])
    await scene.send([100], 1)
    await expectLetters(1)
    await expect.poll(async () => sumOf(await app.metrics(), 'millrace_records_parked')).toBe(3)
    expect(sumOf(await app.metrics(), 'millrace_held_keys')).toBe(1)
    expect(await run('dead-letters', 'list')).toMatch(
      /^id .*\n +1 .* open +0 +mapValues#1 +THREW +a +Cannot add two\\u001b\[2J\nexit 0$/,
    )
    expect(await run('dead-letters', 'show', '1')).toMatch(/^value +"two\\u001b\[2J"$/m)
    const parked = (await run('dead-letters', 'list', '--state', 'parked', '--json')).split('\n').slice(0, -1)
    expect(parked.map((line) => JSON.parse(line).value)).toEqual(['4', '"eight"', '16'])

    expect(await run('dead-letters', 'redrive')).toContain('[WHICH_LETTERS]')
    expect(await run('dead-letters', 'redrive', '99')).toContain('[NO_SUCH_LETTER]')
    expect(await run('dead-letters', 'redrive', '--all')).toMatch(
      /^0 redriven, 1 failed again.\n {2}1 .THREW. Cannot add two.*\nexit 2$/,
    )
    expect(await run('dead-letters', 'redrive', '1', '--value', '2')).toBe('1 redriven, 0 failed again.\nexit 0')
    expect(await run('dead-letters', 'discard', '1')).toContain('[LETTER_NOT_OPEN]')
    expect(await run('dead-letters', 'discard', '--key', 'a', '--json', '--yes')).toBe('{"discarded":1}\nexit 0')
    await expect.poll(async () => (await scene.values()).filter((total) => total !== 100)).toEqual([1, 3, 7, 23])
    expect(await run('reconcile')).toMatch(/mapValues#1 +8 +5 +0 +3 +0 +THREW 3\n[\s\S]*Balanced.\nexit 0$/)
  })

  test('a redrive at a rate takes its turns', async (context) => {
    const { scene, bad, app, expectLetters } = await setUp(context)
    bad.push(1)
    await scene.send([1, 1, 1, 1, 1, 1])
    await expectLetters(6)
    bad.pop()
    expect(await app.admin.redrive({}, { rate: 2 })).toMatchObject({ redriven: 6 })
    const times = (await Array.fromAsync(app.admin.deadLetters({ states: ['redriven'] }))).map(
      ({ resolvedAt }) => resolvedAt,
    )
    expect(new Set(times).size).toBe(3)
    await scene.expectOutputs([1, 2, 3, 4, 5, 6])
  })

  test('a scheduled redrive gives up at its limit', async (context) => {
    const { scene, bad, letters } = await setUp(context, undefined, {
      MILLRACE_REDRIVE_CRON: '* * * * * *',
      MILLRACE_REDRIVE_ATTEMPTS: '3',
    })
    await scene.send(['never'])
    await expect.poll(letters).toMatchObject([{ attempts: 3, state: 'open' }])
    bad.push(5)
    await scene.send([5])
    await expect.poll(letters, { interval: 20 }).toMatchObject([{}, { attempts: 1 }])
    bad.pop()
    await scene.expectOutputs([5])
    expect(await letters()).toMatchObject([{ attempts: 3, state: 'open' }])
  })

  test('stop fails readiness, also after a restart, until the letter is discarded', async (context) => {
    const { scene, job, app } = await setUp(context, 'stop')
    await scene.send([1, 'two', 4])
    await scene.expectProblem(app, 'onError is "stop"')
    await app.stop()
    const next = await scene.start(job)
    await scene.expectProblem(next, 'onError is "stop"')
    await scene.expectOutputs([1])
    await next.admin.discard({})
    await scene.expectOutputs([1, 5])
    await scene.expectReady(next)
  })
})

describe.skipIf(!kafkaBrokers || !mysqlUrl)('reconcile', () => {
  test.for([
    ['a lost dead letter', 'DELETE FROM millrace_dead_letters', 'The counts say 1 dead letters, and MySQL holds 0'],
    [
      'a changed count',
      `UPDATE millrace_tasks SET progress = REPLACE(progress, '"passed same":3', '"passed same":1')`,
      'Step "same" took in 3',
    ],
    [
      'a changed offset',
      `UPDATE millrace_tasks SET progress = REPLACE(progress, '"offset":3}', '"offset":2}')`,
      'Kafka has offset 3',
    ],
    ['a lost task', "DELETE FROM millrace_tasks WHERE stage = 'same'", 'MySQL has offset 0 of checkpoint 0'],
  ])('notices %s', async ([, harm, imbalance], context) => {
    const { scene, app, run } = await setUp(context)
    await scene.send([1, 'two', 4])
    await scene.expectOutputs([1, 5])
    await app.stop()
    expect(await run('reconcile', '--from', new Date(Date.now() - 600_000).toISOString(), '--json')).toMatch(
      /"read":3.*exit 0/s,
    )
    await (await sqlSession(scene.env.MYSQL_URL))(harm)
    const text = await run('reconcile')
    expect(text).toMatch(/exit 2$/)
    expect(text).toContain(imbalance)
  })
})

describe.skipIf(!kafkaBrokers || !mysqlUrl)('rewind', () => {
  test('needs a stopped app, and sends again what it said it would', async (context) => {
    const { scene, job, app, run } = await setUp(context)
    await scene.send([1, 2, 4])
    await scene.expectOutputs([1, 3, 7])
    const toOffset = ['rewind', '--to', '2', '--partition', '0', '--state', 'keep', '--yes']
    expect(await run(...toOffset)).toContain('[APP_RUNNING]')
    expect(await run(...toOffset, '--dry-run')).toMatch(/Up to 1 records[\s\S]*nothing has changed.\nexit 0/)
    await app.stop()
    expect(await run(...toOffset)).toMatch(/Rewound.*\nexit 0/)
    const second = await scene.start(job)
    await scene.expectOutputs([1, 3, 7, 11])
    await second.stop()

    await using admin = await connectAdmin(job, optionsFromEnv(scene.env))
    await admin.rewind({ to: { time: 0 }, state: 'clear' })
    expect(await admin.get(adding.stores[0], 'a')).toBeUndefined()
    await scene.start(job)
    await scene.expectOutputs([1, 3, 7, 11, 1, 3, 7])
    expect((await admin.reconcile()).imbalances).toEqual([])
  })

  test('one that is cut off while it clears keeps the app from running until it is repeated', async (context) => {
    const { scene, job, app, run } = await setUp(context)
    await scene.send([1, 2])
    await scene.expectOutputs([1, 3])
    await app.stop()
    const sql = await sqlSession(scene.env.MYSQL_URL)
    await sql('RENAME TABLE millrace_pending TO away')
    const clear = ['rewind', '--to', 'earliest', '--state', 'clear', '--yes']
    expect(await run(...clear)).toMatch(/exit 1$/)
    await sql('RENAME TABLE away TO millrace_pending')
    const early = await scene.start(job)
    await scene.expectProblem(early, 'A rewind was clearing', 4)
    await early.stop()
    expect(await run(...clear)).toMatch(/exit 0$/)
    await scene.start(job)
    await scene.expectOutputs([1, 3, 1, 3])
  })
})

import { sleep } from '../../core/clock.ts'
import { UnavailableError } from '../../core/errors.ts'
import { pollCommands, pollKafka, purger } from '../../runtime/instance/chores.ts'
import { DEFAULT_TUNING } from '../../runtime/instance/host.ts'
import { Instance } from '../../runtime/instance/instance.ts'
import { makePlan } from '../../runtime/setup/make-plan.ts'

const PAST_SESSION_MS = DEFAULT_TUNING.sessionTimeoutMs + 500
const UNFAULTED = new Set(['decompress', 'close', 'compress'])

/** One instance's host. Every call that it makes may be slow, refused, unanswered or late, or the host may freeze or die there. */
export class Machine {
  instance: Instance | undefined
  dead = false
  stopping = false
  /** Sees each call before it is made, and may fail it by throwing. */
  onCall: ((name: string) => void) | undefined
  readonly name: string
  readonly #world
  readonly transport
  #thawed: Promise<void> | undefined

  constructor(world, name: string) {
    this.#world = world
    this.name = name
    this.transport = world.cluster.connect()
  }

  async start(topology) {
    const world = this.#world
    const log = (fields, message) => world.trace(`${this.name} ${message} ${JSON.stringify(fields)}`)
    const shared = {
      backend: this.#unreliable('mysql', world.backend, {
        deadLetters: this.#unreliable('mysql', world.backend.deadLetters),
      }),
      transport: this.#unreliableTransport(),
      logger: { info: log, warn: log, error: log },
    }
    let plan: Awaited<ReturnType<typeof makePlan>> | undefined
    while (!plan) {
      plan = await makePlan({ ...shared, start: 'earliest', acceptChange: undefined }, topology, topology.name).catch(
        async (error) => {
          if (!(error instanceof UnavailableError)) world.defects.push(error)
          await sleep(world.clock, 500)
          return undefined
        },
      )
    }
    if (this.dead) return
    const observer = {
      counted() {},
      finished() {},
      called() {},
      rebalanced() {},
      failed: (code) => code === 'INTERNAL' && world.defects.push(new Error(`${this.name} met an internal error`)),
    }
    this.instance = new Instance({
      ...shared,
      plan,
      observer,
      clock: this.#clock(),
      tuning: world.tuning,
      newId: world.newId,
    })
    this.instance.running.catch((error) => world.defects.push(error))
    this.#startChores(this.instance)
  }

  #startChores(instance: Instance) {
    const { clock, choresEveryMs, commandsEveryMs } = this.#world
    const prune = () => instance.host.backend.prune(Math.floor(clock.now()))
    if (choresEveryMs) void this.#repeat(choresEveryMs, [purger(instance), () => pollKafka(instance), prune])
    if (commandsEveryMs) void this.#repeat(commandsEveryMs, [() => pollCommands(instance)])
  }

  async #repeat(everyMs: number, chores: (() => Promise<unknown>)[]) {
    while (!this.dead) {
      await sleep(this.#world.clock, everyMs)
      for (const chore of chores)
        await chore().catch((error) => error.code === 'INJECTED' || this.dead || this.#world.defects.push(error))
    }
  }

  async stop() {
    if (this.stopping) return
    this.stopping = true
    this.#world.note('stop', this.name)
    await this.instance?.stop(5000)
    this.#end()
  }

  crash() {
    if (this.dead) return
    this.#world.note('crash', this.name)
    this.#end()
  }

  freeze(forMs?: number) {
    const { dice, clock } = this.#world
    if (this.#thawed || this.dead) return
    const ms = forMs ?? (dice.chance(0.7) ? PAST_SESSION_MS + dice.below(3000) : dice.below(PAST_SESSION_MS))
    this.#world.note('freeze', `${this.name} for ${ms}`)
    this.transport.silence()
    this.#thawed = sleep(clock, ms).then(() => {
      this.#thawed = undefined
      // A process that wakes may get some way before its next heartbeat tells it that it is out.
      clock.at(clock.now() + dice.pick([0, 0, 300]), () => this.#thawed || this.transport.resume())
    })
  }

  #end() {
    this.dead = true
    this.instance?.kill()
    void this.transport.close()
  }

  async #awaitPoint() {
    const { dice, clock, rates } = this.#world
    if (dice.chance(rates.delay)) await sleep(clock, dice.pick([1, 3, 10, 40, 200]))
    if (dice.chance(rates.freeze)) this.freeze()
    if (dice.chance(rates.crash)) this.crash()
    while (this.#thawed) await this.#thawed
    if (this.dead) await new Promise(() => {})
  }

  #clock() {
    const { clock } = this.#world
    return {
      now: () => clock.now(),
      breathe: () => this.#awaitPoint(),
      breatheIfDue: () => (this.#world.dice.chance(0.2) ? this.#awaitPoint().then(() => 0) : undefined),
      at: (time, callback) => {
        let cancelled = false
        const ring = () => cancelled || this.dead || (this.#thawed ? this.#thawed.then(ring) : callback())
        const cancel = clock.at(time, ring)
        return () => {
          cancelled = true
          cancel()
        }
      },
    }
  }

  async #call(server: string, name: string, work: () => Promise<unknown>) {
    const world = this.#world
    const { dice, clock, rates } = world
    this.onCall?.(name)
    if (name === rates.crashesAt && dice.chance(0.1)) this.crash()
    if (name === rates.freezesAt && dice.chance(0.05)) this.freeze()
    await this.#awaitPoint()
    const down = world.downUntil[server] > clock.now()
    const fault = down
      ? 'refused'
      : dice.chance(name === rates.failsAt ? 0.3 : rates.failure) && dice.pick(['refused', 'unanswered', 'late'])
    world.trace(`${this.name} calls ${server} ${name}`)
    if (fault && !down) world.note(fault, `${this.name} ${name}`)
    if (fault === 'late') clock.at(clock.now() + dice.pick([1, 30, 100, 1000, 12_000]), () => work().catch(() => {}))
    const outcome = !fault || fault === 'unanswered' ? work() : undefined
    await outcome?.catch(() => {})
    await this.#awaitPoint()
    if (fault) throw new UnavailableError('INJECTED', `${server} ${name}: ${fault}`)
    return outcome
  }

  #unreliable(server: string, target, overrides = {}) {
    return new Proxy(target, {
      get: (_, name: string) => {
        if (name in overrides) return overrides[name]
        if (typeof target[name] !== 'function') return target[name]
        if (UNFAULTED.has(name)) return target[name].bind(target)
        return (...values) => this.#call(server, name, () => target[name](...values))
      },
    })
  }

  #unreliableTransport() {
    const transport = this.transport
    return this.#unreliable('kafka', transport, {
      join: (options) => {
        const member = transport.join(options)
        return this.#unreliable('kafka', member, { rejoin: () => member.rejoin() })
      },
      publisher: (id) => {
        // A request carries the epoch in which it was made, however late it arrives.
        let epoch = transport.publisher(id)
        const inEpoch =
          (name) =>
          (...values) => {
            const sender = epoch
            return this.#call('kafka', `publisher.${name}`, () => sender[name](...values))
          }
        const init = () => {
          epoch = transport.publisher(id)
          return inEpoch('init')()
        }
        return { init, send: inEpoch('send'), sendOffsets: inEpoch('sendOffsets'), commit: inEpoch('commit') }
      },
    })
  }
}

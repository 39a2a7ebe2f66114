import { silentLogger } from '../../core/logger.ts'
import { json, store, topic, topology } from '../../index.ts'
import { createAdmin } from '../../runtime/admin/admin.ts'
import { readAdminHost } from '../../runtime/admin/admin-host.ts'
import { pollCommands, pollKafka } from '../../runtime/instance/chores.ts'
import { sendReport } from '../../runtime/instance/report.ts'
import { choose, stoppedTasks } from '../../runtime/instance/stops.ts'
import { makePlan } from '../../runtime/setup/make-plan.ts'
import { World } from '../simulation/world.ts'

export const input = topic('input', { value: json() })
export const output = topic('output', { value: json() })
const total = store('total')
export const adding = {
  stores: [total],
  process({ value }, context) {
    context.state(total).set((context.state(total).get() ?? 0) + value)
    context.forward(context.state(total).get())
  },
}
export const sums = topology('sums', (builder) => builder.stream(input).groupByKey().process('add', adding).to(output))
export const copies = topology('copies', (builder) => builder.stream(input).to(output))

export async function scene(job = sums) {
  const world = new World(1)
  for (const name of ['input', 'output']) world.createTopic(name, 1)
  const settle = () => world.advance(25_000)
  const stage = {
    world,
    settle,
    machine: undefined,
    admin: createAdmin(() =>
      readAdminHost({
        ...world.servers,
        async awaitCommands() {
          if (!stage.machine.dead) await pollCommands(stage.machine.instance)
          await settle()
        },
        awaitReports: async () => void (stage.machine.dead || (await sendReport(stage.machine.instance))),
      }),
    ),
    async start(topology = job) {
      stage.machine = world.launch(topology)
      await settle()
    },
    rehearse: (topology) => makePlan({ ...world.servers, logger: silentLogger }, topology, topology.name),
    async stop() {
      await Promise.all([stage.machine.stop(), settle()])
    },
    async send(value, partition = 0) {
      world.send('input', partition, String(value), 'key')
      await settle()
    },
    crashAt(call) {
      stage.machine.onCall = (name) => name === call && stage.machine.crash()
    },
    async poll() {
      await pollKafka(stage.machine.instance)
      await settle()
    },
    async resolve(choice) {
      await choose(world.backend, await stoppedTasks(world.backend), choice)
      await settle()
    },
    outputs: () => world.read('output').map(({ text }) => Number(text)),
    stops: async () => (await stoppedTasks(world.backend)).map(({ code }) => code),
    problems: () => stage.machine.instance.problems.list().join('\n'),
  }
  await stage.start()
  return stage
}

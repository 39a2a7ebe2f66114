import { decodeValue, encodeValue } from '../../core/stored-value.ts'
import { mapValues } from '../../processors/map-values.ts'
import { splitIntoStages } from '../../topology/stage.ts'
import { MAIN_OUTLET, type Step } from '../../topology/step.ts'
import type { Topology } from '../../topology/topology.ts'

const roundTrip = mapValues((value) => decodeValue(encodeValue(value)))

function leadingTo(step: Step, next: Step): Step {
  return { ...step, next: [{ outlet: MAIN_OUTLET, step: next }] }
}

/**
 * On one partition, a stage that only reads a topic and regroups it moves nothing, yet costs a checkpoint for each
 * instant. This joins it to the next stage. Values are still encoded and decoded on the way, as they are live.
 */
export function skipRepartitions(topology: Topology): Topology {
  let steps = topology.stages.flatMap((stage) => stage.steps)
  for (const { steps: own } of topology.stages) {
    const [source, rekey, write] = own
    if (own.length !== 3 || source.kind !== 'stream' || write.role !== 'sink' || !write.internal) continue
    const read = steps.find((step) => step.role === 'source' && step.topic === write.topic) as Step
    const copy: Step = { role: 'operator', kind: 'groupBy', name: read.name, operator: roundTrip, next: read.next }
    const keyed = leadingTo(rekey, copy)
    steps = [leadingTo(source, keyed), keyed, copy, ...steps.filter((step) => step !== read && !own.includes(step))]
  }
  return { ...topology, stages: splitIntoStages(steps) }
}

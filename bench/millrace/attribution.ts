import { attribution, events, revenue } from '../../examples/attribution/attribution.ts'
import { campaignOf } from '../../examples/attribution/link-service.ts'
import { settingsFrom } from '../../examples/warehouse/settings.ts'

const { inputTopic, topicPrefix } = settingsFrom(process.env)

export default attribution(campaignOf, {
  events: { ...events, name: inputTopic },
  revenue: { ...revenue, name: `${topicPrefix}-results` },
})

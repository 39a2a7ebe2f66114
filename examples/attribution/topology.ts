import { attribution } from './attribution.ts'
import { campaignOf } from './link-service.ts'

export default attribution(campaignOf)

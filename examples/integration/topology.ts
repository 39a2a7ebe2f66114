import { z } from 'zod'
import { pushTo } from './erp-client.ts'
import { integration } from './integration.ts'

const { ERP_URL, ERP_SPEED_UP } = z
  .object({ ERP_URL: z.url().default('http://127.0.0.1:8471/'), ERP_SPEED_UP: z.coerce.number().min(1).default(1) })
  .parse(process.env)

export default integration(pushTo(ERP_URL), ERP_SPEED_UP)

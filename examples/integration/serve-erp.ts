import { Erp } from './erp.ts'

console.log(`The stand-in ERP is at ${(await new Erp().listen(8471)).url}`)

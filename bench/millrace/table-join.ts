import { store, topology } from 'millrace'
import { TABLE_PARTS } from '../input/event-times.ts'
import { sides } from './sides.ts'
import { textResults } from './topics.ts'

export default topology('table-join', (builder) => {
  const { left, right } = sides(builder, TABLE_PARTS)
  left.join(right.toTable(store('latest')), (id, latest) => `${id} ${latest}`).to(textResults)
})

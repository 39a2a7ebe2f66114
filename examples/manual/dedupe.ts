import { ledgerStore, type Processor } from 'millrace'

const seen = ledgerStore<true>('seen', { retention: '30d' })

export const dedupe: Processor<{ id: string }, { id: string }> = {
  stores: [seen],
  load: ({ value }) => [{ store: seen, id: value.id }],
  process({ value }, context) {
    if (context.ledger(seen).find(value.id)) return context.drop('duplicate')
    context.ledger(seen).put(value.id, true)
    context.forward(value)
  },
}

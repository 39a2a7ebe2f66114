/** One stage on one partition number. */
export interface TaskId {
  readonly stage: string
  readonly partition: number
}

export function taskName({ stage, partition }: TaskId): string {
  return `${stage}/${partition}`
}

/** What one run measured, by name and unit. The headline comes first. NaN means that the run was too short to tell. */
export type Figures = Record<string, number>

export const RATE = 'events/s'

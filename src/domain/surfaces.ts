/** What consent can be given for, and for how long at most. */
export const surfaces = ["screen", "control"] as const

export const longestGrantMs = 366 * 24 * 3_600_000

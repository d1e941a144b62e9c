const wordings =
  /usage.?limit|rate.?limit|(?:hit|reached) your .{0,30}limit|limit reached|quota|credit balance|out of (?:credits|.{0,12}usage)|\b429\b/i

/** Agents have no code for it, so it is told by the words of their error. */
export const isUsageLimit = (error: string): boolean => wordings.test(error)

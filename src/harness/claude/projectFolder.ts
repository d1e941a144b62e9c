const maxLength = 200

/** The folder under `projects/` in which Claude Code keeps the sessions of a real path. */
export function projectFolder(cwd: string): string {
  const name = cwd.replace(/[^A-Za-z0-9]/g, "-")
  if (name.length <= maxLength) return name
  const hash = cwd.split("").reduce((sum, unit) => (Math.imul(sum, 31) + unit.charCodeAt(0)) | 0, 0)
  return `${name.slice(0, maxLength)}-${Math.abs(hash).toString(36)}`
}

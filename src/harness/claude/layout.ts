const longestName = 200

/** The folder under `projects/` in which Claude Code keeps the chats of a real path. */
export function projectFolder(realCwd: string): string {
  const name = realCwd.replace(/[^A-Za-z0-9]/g, "-")
  if (name.length <= longestName) return name
  let hash = 0
  for (let index = 0; index < realCwd.length; index++) hash = (hash * 31 + realCwd.charCodeAt(index)) | 0
  return `${name.slice(0, longestName)}-${Math.abs(hash).toString(36)}`
}

// The variables that a confined agent gets. Any other may hold a secret, or lead to the display or a key agent.
import type { Env } from "../../domain/config.ts"
import type { Confinement } from "../../harness/Confinement.ts"
import type { ProcessEnv } from "../../harness/Harness.ts"
import { proxyEnv } from "./network.ts"
import type { GitFacts } from "./repository.ts"

const general = /^(PATH|SHELL|USER|LOGNAME|TERM|TZ|LANG|LANGUAGE|LC_\w+|NO_COLOR)$/

/** Each names a path, which is made readable. */
export const pathVariables = [
  ..."JAVA_HOME GOROOT RUSTUP_HOME PYENV_ROOT NVM_DIR VOLTA_HOME VIRTUAL_ENV CONDA_PREFIX".split(" "),
  ..."NODE_EXTRA_CA_CERTS SSL_CERT_FILE SSL_CERT_DIR REQUESTS_CA_BUNDLE CURL_CA_BUNDLE".split(" "),
]

export function confinedEnv(
  env: ProcessEnv,
  confinement: Confinement,
  profileEnv: Env | undefined,
  facts: GitFacts | undefined,
): ProcessEnv {
  const isKept = (name: string): boolean =>
    general.test(name) ||
    pathVariables.includes(name) ||
    confinement.variables.test(name) ||
    Object.hasOwn(profileEnv ?? {}, name)
  return {
    ...Object.fromEntries(Object.entries(env).filter(([name]) => isKept(name))),
    ...proxyEnv,
    TMPDIR: "/tmp",
    // The user's git config stays outside, as it may hold tokens.
    GIT_AUTHOR_NAME: facts?.name,
    GIT_AUTHOR_EMAIL: facts?.email,
    GIT_COMMITTER_NAME: facts?.name,
    GIT_COMMITTER_EMAIL: facts?.email,
  }
}

// Real repositories, for tests and benchmarks.
import { execFileSync } from "node:child_process"
import {
  chmodSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  symlinkSync,
  writeFileSync,
} from "node:fs"
import { dirname, join } from "node:path"

const env = {
  PATH: "/usr/bin:/bin",
  GIT_AUTHOR_NAME: "Test",
  GIT_AUTHOR_EMAIL: "test@example.com",
  GIT_COMMITTER_NAME: "Test",
  GIT_COMMITTER_EMAIL: "test@example.com",
}

/** A folder, which need not exist yet. */
export function folder(top) {
  const sh = (script, input = "") =>
    execFileSync("sh", ["-c", script], { cwd: top, env, input, encoding: "latin1", stdio: "pipe" }).trimEnd()
  const repo = {
    top,
    sh,
    read: (path) => readFileSync(join(top, path), "utf8"),
    write(files) {
      for (const [path, content] of Object.entries<string | Buffer>(files)) {
        mkdirSync(dirname(join(top, path)), { recursive: true })
        writeFileSync(join(top, path), content)
      }
      return repo
    },
    init(flags = "") {
      mkdirSync(top, { recursive: true })
      sh(`git init -q -b main ${flags}`)
      return repo
    },
    commit(files, message = "change") {
      repo.write(files).sh(`git add -A && git commit -qm '${message}'`)
      return repo
    },
    /** One change of each kind, and an ignored secret. */
    soil() {
      repo.commit({
        ".gitignore": ".env\nbuild/\n",
        "both.txt": "committed\n",
        "deleted.txt": "goes\n",
        "old name.txt": "renamed\n",
        "run.sh": "true\n",
        "was-file": "file\n",
        "was-folder/inner.txt": "inner\n",
      })
      repo.write({ "both.txt": "staged\n", "added.txt": "added\n", "planned.txt": "planned\n" })
      sh("git add both.txt added.txt && git add -N planned.txt && git mv 'old name.txt' 'new näme.txt'")
      sh("rm -r deleted.txt was-file was-folder && printf x > \"$(printf 'latin\\351')\"")
      repo.write({ "both.txt": "unstaged\n", "notes/-to do\n.md": "untracked\n", "was-file/x": "x", ".env": "SECRET" })
      chmodSync(join(top, "run.sh"), 0o755)
      symlinkSync("notes", join(top, "was-folder"))
      return repo
    },
    /** All that git shows of the work. */
    state: () => ({
      branch: sh("git symbolic-ref -q HEAD || true"),
      head: sh("git rev-parse -q --verify HEAD || true"),
      status: sh("git --no-optional-locks status --porcelain -uall"),
      staged: sh("git diff --cached --binary"),
      unstaged: sh("git -c diff.autoRefreshIndex=false diff --binary"),
      untracked: sh(
        'git ls-files -zo --exclude-standard | xargs -0r sh -c \'for f; do readlink -- "$f" || cksum -- "$f"; done\' sh',
      ),
    }),
    /** Each file outside .git, ignored ones too. */
    files: (under = Buffer.from(top)) =>
      readdirSync(under, "buffer")
        .filter((name) => name.toString() !== ".git")
        .flatMap((name) => {
          const path = Buffer.concat([under, Buffer.from("/"), name])
          const info = lstatSync(path)
          if (info.isDirectory()) return repo.files(path)
          const content = info.isSymbolicLink() ? readlinkSync(path) : readFileSync(path, "latin1")
          return [`${path.toString("latin1", Buffer.byteLength(top))} ${info.mode & 0o170100} ${content}`]
        })
        .toSorted((a, b) => (a < b ? -1 : 1)),
    /** Gives the repository every way to run a program that it has. Each would create `marker`. */
    boobyTrap(marker) {
      const trap = `${marker}.sh`
      writeFileSync(trap, `#!/bin/sh\ntouch ${marker}\ncat\n`, { mode: 0o755 })
      const keys =
        "core.fsmonitor filter.A.b.clean filter.A.b.smudge filter.c.process diff.external gpg.program core.sshCommand"
      for (const key of keys.split(" ")) sh(`git config ${key} ${trap}`)
      sh("git config filter.A.b.required true && git config commit.gpgSign true")
      const gitDirectory = sh("git rev-parse --absolute-git-dir")
      for (const hook of ["post-index-change", "reference-transaction", "post-checkout"]) {
        symlinkSync(trap, join(gitDirectory, "hooks", hook))
      }
      writeFileSync(join(gitDirectory, "info/attributes"), "* filter=A.b\n*.sh filter=c\n")
    },
  }
  return repo
}

// Each script hands the words typed so far to `acpmux completion --complete`. With no answer, the shell offers files.
export const scripts = {
  bash: `_acpmux() {
  mapfile -t COMPREPLY < <(acpmux completion --complete -- "\${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _acpmux acpmux`,

  zsh: `#compdef acpmux
_acpmux() {
  local -a found
  found=(\${(f)"$(acpmux completion --complete -- "\${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#found )); then compadd -a found; else _files; fi
}
if [[ $funcstack[1] == _acpmux ]]; then _acpmux "$@"; else compdef _acpmux acpmux; fi`,

  fish: `function __acpmux
  set -l current (commandline -ct)
  set -l found (acpmux completion --complete -- (commandline -opc)[2..] "$current" 2>/dev/null)
  if set -q found[1]; printf '%s\\n' $found; else; __fish_complete_path "$current"; end
end
complete -c acpmux -f -a '(__acpmux)'`,
}

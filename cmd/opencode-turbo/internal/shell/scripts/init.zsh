# opencode-turbo for zsh. In ~/.zshrc, after compinit:  eval "$(opencode-turbo turbo init zsh)"
alias opencode=opencode-turbo

typeset -ga _opencode_turbo_commands
_opencode_turbo_commands=(
#SUBCOMMANDS
)

# Loads OpenCode's completion, which replaces ours, and notes the name of its function.
_opencode_turbo_load() {
  compdef _default opencode
  eval "$(command opencode-turbo turbo init zsh --opencode 2>/dev/null)"
  typeset -g _opencode_turbo_original=$_comps[opencode]
  compdef _opencode_turbo opencode
}

_opencode_turbo() {
  local row
  local -a matches
  if (( CURRENT > 2 )) && [[ $words[2] == turbo ]]; then
    for row in $_opencode_turbo_commands; do
      if (( CURRENT == 3 )); then
        matches+=("${row%%:*}:${row#*:*:}")
      elif [[ ${row%%:*} == $words[3] ]]; then
        matches=(${=${${row#*:}%%:*}})
      fi
    done
    _describe 'turbo' matches || _default
    return
  fi
  local -i found=1
  if (( CURRENT == 2 )); then
    matches=('turbo:the commands of opencode-turbo')
    _describe 'turbo' matches && found=0
  fi
  [[ -n ${_opencode_turbo_original-} ]] || _opencode_turbo_load
  $_opencode_turbo_original "$@" || return found
}

# Without compinit there is no completion to add to, and the alias is all.
if (( $+functions[compdef] )); then
  compdef _opencode_turbo opencode opencode-turbo
fi

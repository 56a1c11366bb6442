# opencode-turbo for bash. In ~/.bashrc:  eval "$(opencode-turbo turbo init bash)"
alias opencode=opencode-turbo

_opencode_turbo_commands=(
#SUBCOMMANDS
)

# Loads OpenCode's completion, which replaces ours, and notes the name of its function.
_opencode_turbo_load() {
  local pattern=' -F ([^ ]+) '
  complete -r opencode 2>/dev/null
  eval "$(command opencode-turbo turbo init bash --opencode 2>/dev/null)"
  if [[ $(complete -p opencode 2>/dev/null) =~ $pattern ]]; then
    _opencode_turbo_original=${BASH_REMATCH[1]}
  else
    _opencode_turbo_original=true
  fi
  complete -o bashdefault -o default -F _opencode_turbo opencode
}

_opencode_turbo() {
  local row words=
  COMPREPLY=()
  if [[ $COMP_CWORD -gt 1 && ${COMP_WORDS[1]} == turbo ]]; then
    for row in "${_opencode_turbo_commands[@]}"; do
      if [[ $COMP_CWORD -eq 2 ]]; then
        words+=" ${row%%:*}"
      elif [[ ${row%%:*} == "${COMP_WORDS[2]}" ]]; then
        row=${row#*:}
        words=${row%%:*}
      fi
    done
    local IFS=$' \n'
    COMPREPLY=($(compgen -W "$words" -- "$2"))
    return 0
  fi
  [[ ${_opencode_turbo_original-} ]] || _opencode_turbo_load
  "$_opencode_turbo_original" "$@"
  # With no word yet and no other match, bash lists folders, which "turbo" would hide.
  if [[ $COMP_CWORD -eq 1 && turbo == "$2"* && ($2 || ${#COMPREPLY[@]} -gt 0) ]]; then
    COMPREPLY+=(turbo)
  fi
}

complete -o bashdefault -o default -F _opencode_turbo opencode opencode-turbo

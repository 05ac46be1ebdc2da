# bash completion for prof. The commands and options come from its help.
# shellcheck shell=bash

_prof_offer() { mapfile -t COMPREPLY < <(compgen -W "$1" -- "${COMP_WORDS[COMP_CWORD]}"); }

_prof() {
  local prof=${COMP_WORDS[0]/#\~/$HOME} word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} index help
  COMPREPLY=()
  if ((COMP_CWORD == 1)); then
    _prof_offer "$("$prof" --help | sed -n 's/^  \([a-z][a-z]*\) .*/\1/p') --help --version"
    return
  fi
  for ((index = 2; index < COMP_CWORD; ++index)); do
    [[ ${COMP_WORDS[index]} == -- ]] || continue
    if declare -F _command_offset >/dev/null; then
      _command_offset $((index + 1))
    elif ((index + 1 == COMP_CWORD)); then
      mapfile -t COMPREPLY < <(compgen -c -- "$word")
    fi
    return
  done
  help=$("$prof" "${COMP_WORDS[1]}" --help 2>/dev/null)
  if [[ $before == -p || $before == --pid ]]; then
    _prof_offer "$(cd /proc && echo [0-9]*)"
  elif [[ $word == -* ]]; then
    _prof_offer "$(sed -n 's/^  \(-., \|    \)\(--[a-z-]*\).*/\2/p' <<<"$help")"
  fi
}

complete -o default -F _prof prof

#compdef prof
# zsh completion for prof. The commands and options come from its help.

local prof=${(Q)${words[1]/#\~/$HOME}} line name text value
local -a specs match mbegin mend

if ((CURRENT == 2)); then
  for line in ${(f)"$($prof --help)"}; do
    [[ $line =~ '^  ([a-z]+) +(.*)' ]] && specs+=("$match[1]:$match[2]")
  done
  _describe command specs
  return
fi

local dashes=${words[(i)--]}
if ((dashes < CURRENT)); then
  shift $dashes words
  ((CURRENT -= dashes))
  _normal
  return
fi

shift words
((CURRENT--))
for line in ${(f)"$($prof $words[1] --help 2>/dev/null)"}; do
  [[ $line =~ '^  (-.)?,? +(--[a-z-]+)( [A-Z][^ ]*)? +(.*)' ]] || continue
  case $match[3] in
    '') value= ;;
    ' PID') value=:pid:_pids ;;
    ' FILE') value=:file:_files ;;
    ' DIR' | ' PATH') value=:folder:_directories ;;
    *) value=":${match[3]# }: " ;;
  esac
  text=${${match[4]//\]/\\]}//:/\\:}
  for name in $match[1] $match[2]; do specs+=("*${name}[$text]$value"); done
done
_arguments $specs '*:file:_files'

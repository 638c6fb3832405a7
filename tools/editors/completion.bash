# Bash completion for `kiln`. It asks the command for its options, passes and entries, so it is never out of date.

# Offers those lines of standard input that start as the word being completed does.
_kiln_offer() {
  local word
  while IFS= read -r word; do
    [[ -n $word && $word == "$current"* ]] && COMPREPLY+=("$word")
  done
}

# Folders, and the files that match a pattern.
_kiln_offer_files() {
  compopt -o filenames 2>/dev/null
  _kiln_offer < <(compgen -d -- "$current"; compgen -f -X "!$1" -- "$current")
}

# The first operand, with the options that decide whether it compiles.
_kiln_find_model() {
  local i word
  for ((i = 2; i < COMP_CWORD; i++)); do
    word=${COMP_WORDS[i]}
    case $word in
      -I | --include) model+=("$word" "${COMP_WORDS[i + 1]}") ;;
      *.kiln | *.onnx) [[ -z $found ]] && model+=("${word/#\~/$HOME}") && found=$i ;;
      # Asking about a library would load it, which completing a word should not do.
      *.so) found=${found:-$i} ;;
    esac
  done
}

_kiln_offer_value() {
  local option=$1 takes=$2
  case $option:$takes in
    --after:*) _kiln_offer < <("$kiln" inspect --list-passes) ;;
    --kernel:*) _kiln_offer < <("$kiln" inspect "${model[@]}" --emit kernels 2>/dev/null | grep -Po '^ *\Kkernel_\w+') ;;
    --cpu:*) _kiln_offer < <(printf '%s\n' native portable x86-64 x86-64-v{2,3,4} aarch64) ;;
    *'|'*) _kiln_offer <<<"${takes//|/$'\n'}" ;;
    *:DIR) _kiln_offer_files '/' ;;
    *:FILE) _kiln_offer_files '*' ;;
  esac
}

# Entries, and then the arguments of the one that was named, as `x=`.
_kiln_offer_call() {
  local signatures named
  signatures=$("$kiln" check "${model[@]}" 2>/dev/null)
  ((COMP_CWORD == found + 1)) && _kiln_offer < <(grep -Po '^\w+' <<<"$signatures")
  named=$(awk -F '(' -v entry="${COMP_WORDS[found + 1]}" '$1 == entry' <<<"$signatures")
  _kiln_offer < <(awk -F ' -> ' '{ print $1 }' <<<"${named:-$signatures}" | grep -Po '\w+(?=:)|dim \K\w+' | sort -u | sed 's/$/=/')
  [[ ${COMPREPLY[0]-} == *= ]] && compopt -o nospace 2>/dev/null
}

_kiln() {
  local kiln=${COMP_WORDS[0]} command=${COMP_WORDS[1]} current=${COMP_WORDS[COMP_CWORD]}
  local previous=${COMP_WORDS[COMP_CWORD - 1]} help takes model=() found=
  local -x NO_COLOR=1
  COMPREPLY=()
  if ((COMP_CWORD == 1)) || [[ $command == help ]]; then
    _kiln_offer < <("$kiln" --help | grep -Po '^  \K[a-z]+'; printf '%s\n' --help --version)
    return 0
  fi

  # Bash cuts `x=data.npy` and `--emit=cpp` into three words.
  if [[ $current == = ]]; then
    current=
  elif [[ $previous == = ]]; then
    previous=${COMP_WORDS[COMP_CWORD - 2]}
  fi
  help=$("$kiln" "$command" --help 2>/dev/null) || return 0
  _kiln_find_model
  [[ $previous =~ ^-[-[:alpha:]]+$ ]] &&
    takes=$(grep -Po -- "^  (-\w \[ )?\Q$previous\E( \[ \S+)?( \])? \K[^[ \]]\S*" <<<"$help")

  if [[ -n ${takes-} ]]; then
    _kiln_offer_value "$previous" "$takes"
  elif [[ ${COMP_WORDS[COMP_CWORD]} == = || ${COMP_WORDS[COMP_CWORD - 1]} == = ]]; then
    _kiln_offer_files '*'
  elif [[ $current == -* ]]; then
    _kiln_offer < <(grep -Po '^  (-\w \[ )?\K--[-a-z]+' <<<"$help")
  elif [[ -z $found && $help == *MODEL* ]]; then
    _kiln_offer_files '*.@(kiln|onnx|so)'
  elif [[ $help == *ENTRY* && ${#model[@]} -gt 0 ]]; then
    _kiln_offer_call
  fi
  return 0
}

shopt -s extglob
complete -F _kiln kiln

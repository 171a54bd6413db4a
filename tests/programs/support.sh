# shellcheck shell=bash
# What the tests of the programs share. It moves to a scratch directory.

program=$(realpath "$1")
headers=$(cd "$(dirname "$0")/../../include" && pwd)
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
cd "$scratch"
export XDG_CACHE_HOME=$scratch/cache

fail() {
  echo "line ${BASH_LINENO[-2]}: $*" >&2
  cat stderr >&2
  exit 1
}

runs() { "$program" "$@" >stdout 2>stderr || fail "failed: $*"; }

# The program must stop with these words, before it has trained.
check_rejects() {
  if "$program" "${@:2}" >stdout 2>stderr; then fail "accepted: ${*:2}"; fi
  grep -qF -e "$1" stderr || fail "the message lacks: $1"
  if grep -q -e '^Recipe' -e 'rows/s' stderr; then fail "rejected only after training"; fi
}

# Each option that a message of the readers advises must have a flag. The arguments go to grep.
check_flags() {
  runs --help
  for option in $(grep "$@" -rhoP '^(?!\s*//).*".*`\K[a-z_]+(?=`.*")' "$headers/layerwise/io" | sort -u); do
    [[ $option != missing_* ]] || option=${option%s}
    grep -q -e "--${option//_/-}" stdout || fail "no flag for $option"
  done
}

# Three classes in four columns, with an offset added to every number.
table() {
  awk -v offset="$1" 'BEGIN {
    print "a,b,c,d,kind"
    for (r = 0; r < 150; ++r) {
      for (c = 0; c < 4; ++c) {
        state = (state * 75 + 74) % 65537
        printf "%.4f,", offset + 3 * (r % 3 == c % 3) + state / 65537
      }
      print "class" r % 3
    }
  }'
}

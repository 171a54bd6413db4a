#!/usr/bin/env bash
# Under `ulimit -v`, the label program must end with a message that gives a size.
# Usage: tests/programs/memory_limit.sh PROGRAM
set -euo pipefail
source "$(dirname "$0")/support.sh"

check_out_of_memory() {
  local status=0
  (ulimit -v 250000 && exec timeout 60 "$program" "$1" --suggest 3) >stdout 2>stderr || status=$?
  ((status == 1)) || fail "$1: expected the exit status 1, got $status"
  grep -qE -e "$2" stderr || fail "$1: the message lacks: $2"
}

export OPENBLAS_NUM_THREADS=1
awk 'BEGIN { for (row = 0; row < 8000000; ++row) print "1,2" }' >long.csv
check_out_of_memory long.csv 'allocate another [0-9]+ MiB; .*ulimit -v.* is 245 MiB'
truncate -s 300000000 large.npy
check_out_of_memory large.npy 'its 300000000 bytes cannot be mapped'
table 0 | cut -d, -f1-4 >small.csv
export OPENBLAS_NUM_THREADS=2  # each thread of its pool maps a buffer
check_out_of_memory small.csv '[0-9]+ MiB'

#!/usr/bin/env bash
# Drives the built transfer program as a user would.
# Usage: tests/programs/transfer.sh PROGRAM
set -euo pipefail

source "$(dirname "$0")/support.sh"

# Two files of features must agree, to within rounding.
agree() {
  paste -d, "$1" "$2" | awk -F, '
    { for (c = 1; c <= NF / 2; ++c) if (($c - $(c + NF / 2)) ^ 2 > 1e-6) bad = 1 }
    END { exit bad || NR == 0 }' || fail "$1 and $2 differ"
}

scores_well() { awk '/^alc:/ { good = $2 > 0.8 } END { exit !good }' stdout || fail "$(tail -1 stdout)"; }

table 0 >rows.csv
table 1000000000 >far.csv

# Without a source, the target is its own.
runs --source rows.csv --target rows.csv --label-column kind --out with_source.csv
runs --target rows.csv --label-column kind --out features.csv
cmp with_source.csv features.csv

runs --target <(sed 's/0\.[0-9]*/0/g' rows.csv) --label-column kind --kind counts
grep -q 'for counts' stderr || fail "--kind was ignored"
check_rejects "needs --image" --target rows.csv --label-column kind --kind image

# A saved model gives its own features: for one row, in any order of columns, far from zero too.
for file in far.csv rows.csv; do
  runs --target $file --labels $file --label-column kind --out features.csv --save model
  scores_well
  awk -F, 'NR == 1 || NR == 8 { print $4 "," $2 "," $1 "," $3 }' $file >one.csv
  runs --model model --target one.csv --out one_out.csv
  agree one_out.csv <(sed -n 7p features.csv)
done
head -91 rows.csv >part.csv
runs --model model --target part.csv --out kept.csv
agree kept.csv <(head -90 features.csv)
runs --model model --adapt --target part.csv --ignore-column kind --out adapted.csv
if cmp -s kept.csv adapted.csv; then fail "--adapt changed nothing"; fi
check_rejects "lacks the column 'd'" --model model --target <(cut -d, -f1-3 rows.csv)

awk '{ print (NR == 1 ? "id" : NR - 1) "," $0 }' rows.csv >numbered.csv
runs --target numbered.csv --ignore-column kind --labels <(cut -d, -f1,6 numbered.csv | sort -r)
grep -q '^alc: 0.[89]' stdout || fail "the labels were not joined on their ids: $(cat stdout)"

# A mixed table needs no flag, and its ids and classes reach the outputs.
awk -F, 'NR == 1 { print "name,town,day," $0; next }
  { if (NR % 9 == 0) $2 = "NA"
    printf "=r%d,town %d,2024-03-%02d,%s,%s,%s,%s,%s\n", NR, NR % 4, NR % 28 + 1, $1, $2, $3, $4, $5 }' \
  rows.csv >mixed.csv
runs --target mixed.csv
grep -q "'name': left out" stderr || fail "the ids were not left out"
runs --target mixed.csv --labels mixed.csv --id-column name --label-column kind --out features.csv \
  --save mixed --report report.html
scores_well
[[ $(sed -n 9p features.csv) == "'=r9,class1,"* ]] || fail "the ids or classes were lost"
grep -q '<td>class2' report.html || fail "the report lacks the classes"
runs --model mixed --target <(sed -n '1p;9p' mixed.csv) --out one_out.csv
agree <(tail -1 one_out.csv | cut -d, -f3-) <(sed -n 9p features.csv | cut -d, -f3-)

# So does a directory of documents.
mkdir -p notes/{0,1}
for n in $(seq 10 69); do
  echo "the $(seq -f "w$((n % 2))x%g" $((n % 7)) $((n % 11 + 9)))" >notes/$((n % 2))/"$n".txt
done
runs --target notes --labels notes --out features.csv --save words
scores_well
check_rejects "is an input" --target notes --out notes/0/10.txt
runs --model words --target notes/0/10.txt --out one_out.csv
agree <(tail -1 one_out.csv | cut -d, -f2-) <(sed -n 2p features.csv | cut -d, -f3-)

# Outputs.
check_rejects "is the same file" --target one.csv --out f.npy --save ./f.npy
check_rejects "is the same file" --target one.csv --report f --save f
check_rejects "is an input" --target one.csv --out ../"${scratch##*/}"/one.csv
check_rejects "is an input" --model model --target one.csv --save model
check_rejects "where standard output" --target one.csv --report stdout
check_rejects "cannot be written" --target one.csv --report absent/report.html
check_rejects "cannot be written" --target one.csv --checkpoints directory --save directory
echo earlier >log
"$program" --model model --target part.csv --label-column kind --report /dev/stdout >>log 2>stderr
[[ $(head -1 log) == earlier && $(tail -1 log) == features:* ]] || fail "the log was replaced"
grep -q '</html>' log || fail "the log lacks the report"
if "$program" --model model --target one.csv >/dev/full 2>stderr; then fail "lost output"; fi

# Messages advise flags, and the program has one for each option that the readers advise.
printf '0,1,2\n0.5,7,8\n' >counting.csv
check_rejects "--header or --no-header" --target counting.csv
check_rejects "--label-column" --target rows.csv --labels rows.csv
check_rejects "--day-first or --month-first" --target <(printf 'a,day\n1,01/02/2024\n2,03/04/2024\n')
check_rejects "allowed: at most 134217728" --target <(echo '1 1:1 2000000000:2')
check_flags --exclude-dir=labels

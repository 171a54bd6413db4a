#!/usr/bin/env bash
# Drives the built label program as a user would.
# Usage: tests/programs/label.sh PROGRAM
set -euo pipefail
source "$(dirname "$0")/support.sh"

# Row n, from 2, is called =r<n>. Its class is in truth.csv.
table 0 | awk '{ print (NR == 1 ? "name" : "=r" NR) "," $0 }' >truth.csv
cut -d, -f1-5 truth.csv >rows.csv

all_right() {
  cmp <(cut -d, -f2 "$1" | tail -n +2) <(cut -d, -f6 truth.csv | tail -n +2) || fail "$1 has mistakes"
}

# Without labels it suggests rows, whose classes someone then fills in.
check_rejects "no row has a label" rows.csv
runs rows.csv --budget 0.1 --suggest 3 --save first --out ask.csv
[[ $(head -2 ask.csv) == $'id,class,confidence,ask,label,checksum\n\'=r2,,,'* ]] || fail "$(head -2 ask.csv)"
paste -d, ask.csv truth.csv | awk -F, -v OFS=, '{ print $1, $2, $3, $4, (NR > 1 && $4 ? $12 : $5), $6 }' >answers.csv
runs rows.csv --model first --labels answers.csv --suggest 2 --save second --out guesses.csv --report page.html
all_right guesses.csv
grep -q '^mean confidence: ' stdout || fail "$(cat stdout)"
grep -q "^Labels: 'class.' 1, " stderr || fail "the counts of the classes are missing"

count_labels() { awk -F, 'NR > 1 && $5 != "" && $3 == 1' stdout | wc -l; }
list_asked() { awk -F, 'NR > 1 && $4 != "" { print $1 }' "$1"; }

# No guess becomes a label, and rows that were left empty are not asked for again.
runs rows.csv --model first --labels guesses.csv --suggest 2
[[ $(count_labels) == 3 ]] || fail "guesses were taken for labels"
[[ $(sort -u <(list_asked stdout) <(list_asked guesses.csv) | wc -l) == 4 ]] || fail "skipped rows were asked for"

# The model keeps its labels, also for sorted data, until they are withdrawn.
runs <(head -1 rows.csv && tail -n +2 rows.csv | sort -r) --model second --probabilities
[[ $(count_labels) == 3 ]] || fail "the model lost its labels"
awk -F, 'NR > 1 && ($6 + $7 + $8 - 1) ^ 2 > 1e-6 { exit 1 }' stdout || fail "the probabilities do not add up"
runs rows.csv --model second --withdraw "$(list_asked ask.csv | head -1 | tr -d "'")"
[[ $(count_labels) == 2 ]] || fail "no label was withdrawn"
runs rows.csv --model second --withdraw-all --labels <(printf 'name,class\n=r2,cat\n') --suggest 4
[[ $(count_labels) == 1 && $(list_asked stdout | wc -l) == 4 ]] || fail "one class gave no suggestions"

# An edited output, and a model with labels, are not destroyed.
cp answers.csv edited.csv && cp second labelled
runs rows.csv --model first --suggest 3 --out edited.csv --save labelled
cmp answers.csv edited.backup-1.csv && cmp second labelled.backup-1 || fail "work was lost"

# A later row, with its columns in another order.
awk -F, 'NR == 1 || NR == 9 { print $5 "," $3 "," $2 "," $4 (NR > 1 ? "1" : "") }' rows.csv >one.csv
runs one.csv --model second
grep -q '^0,class1,' stdout || fail "$(cat stdout)"

# A partly labelled table needs one command.
awk -F, -v OFS=, 'NR > 7 { $6 = "" } 1' truth.csv >partly.csv
runs partly.csv --label-column kind --budget 0.1 --out guesses.csv
all_right guesses.csv

# A file of labels adds to the table's own, and a spreadsheet may have dropped an id's zeros.
runs <(sed 's/^=r/00/' partly.csv) --id-column name --label-column kind --budget 0.1 --labels <(printf 'name,kind\n9,new\n')
grep -q '4 classes from 7 labels' stderr || fail "labels were lost"

# A model does not ask again for a row that it has a label for.
runs rows.csv --model second --suggest 1000
[[ $(list_asked stdout | wc -l) == 147 ]] || fail "labelled rows were asked for"

check_rejects "cannot be told from answers" rows.csv --model first --labels <(cut -d, -f1-3 guesses.csv)
check_rejects "--accept-predictions" rows.csv --model second --labels <(cut -d, -f1,2 guesses.csv)
check_rejects "--withdraw-missing" one.csv --model second --labels <(printf 'id,class\n0,class2\n')
check_rejects "--label-column" <(sed 1s/kind/Class/ partly.csv) --suggest 3
check_rejects "took for a feature" rows.csv --model first --label-column a
check_rejects "only one class" rows.csv --labels <(printf 'name,class\n=r2,cat\n=r3,Cat \n')
check_rejects "matches no row" rows.csv --labels <(printf 'name,class\n=r2,a\n=r999,b\n')
check_rejects "150 rows" rows.csv --labels <(printf '0\n1\n')
check_rejects "the same id" <(sed 's/^=r3,/=r2,/' rows.csv) --id-column name --suggest 3
check_rejects "is an input" rows.csv --model first --labels answers.csv --out answers.csv
check_flags

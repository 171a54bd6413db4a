// Which lines of a file become rows, and which cells they have.

#include <random>

#include "datasets/files.hpp"

namespace datasets_test {

namespace {

using CellTable = std::vector<Strings>;

CellTable read_all_cells(const Dataset& data) {
  CellTable cells;
  for (Index row = 0; row < data.rows.rows(); ++row)
    cells.push_back(data.source.read_row(row).cells);
  return cells;
}

}  // namespace

TEST_CASE_FIXTURE(Files, "a line that starts with # is a comment only if it cannot be a row") {
  const auto data =
      fit("# exported, by, us\n# today\ntag,x\n#red,1\n# 2 pencil,2\n# a note\nblue,3\n",
          {.category = {"tag"}});
  CHECK(read_all_cells(data) == CellTable{{"#red", "1"}, {"# 2 pencil", "2"}, {"blue", "3"}});
  CHECK(is_noted(data, "skipped 1 comment line (line 6: '# a note')"));
  CHECK(fit("#,type,x\n1,a,0.5\n2,b,4\n").source.column_names == Strings{"#", "type", "x"});
  CHECK(fit("# of rooms,town\n3,Oslo\n4,Bern\n2,Oslo\n").source.column_names.at(0) == "# of rooms");
  CHECK(fit("#f00,1\n#0f0,2\n#f00,5\n").rows.rows() == 3);
  CHECK(fit("text\n# one of the best\n#fun for all of us\nthe best for us\n").rows.rows() == 3);
  CHECK_THROWS_CONTAINING(FileError, "line 3, column 3: the row has 2",
                          fit("k,x,y\n#a,1,2\n#b,3\n#a,4,5\n"));
}

TEST_CASE_FIXTURE(Files, "concatenated files give their rows, without the repeated headers") {
  const CellTable expected{{"Oslo", "cat"}, {"Bern", "dog"}, {"Oslo", "dog"}};
  for (const std::string header : {"town,kind", "\ufeff\"town\",\"kind\"\r", "Town,Kind"}) {
    const auto data = fit("town,kind\nOslo,cat\n" + header + "\nBern,dog\nOslo,dog\n");
    CHECK(read_all_cells(data) == expected);
    CHECK(is_noted(data, "skipped 1 repeated header (line 3"));
  }
  CHECK_THROWS_CONTAINING(FileError, "line 3, column 1: the header is repeated in another order",
                          fit("town,kind\nOslo,cat\nkind,town\ndog,Bern\n"));
  CHECK(read_matrix(put("a,b\n1,2\na,b\n3,4\n")).rows() == 2);
  CHECK(read_matrix(put("0,1\n5,2\n0,1\n"), {.header = true}).rows() == 2);
}

TEST_CASE_FIXTURE(Files, "only units make a row of units, and only sums a row of totals") {
  const std::string rows = "Oslo,1,2\nBern,3,4\nOslo,5,9\n";
  CHECK(fit("town,x,y\n,kg,(bushels)\n" + rows).rows.rows() == 3);
  CHECK(fit("town,x,y\nRome,-,unknown\n" + rows).rows.rows() == 4);
  CHECK_THROWS_CONTAINING(FileError, "`units_row`", fit("town,x,y\n,tbd,tbc\n" + rows));
  CHECK(fit("town,x,y\n,tbd,tbc\n" + rows, {.units_row = true}).rows.rows() == 3);
  CHECK_THROWS_CONTAINING(FileError, "may be a row of units", fit("town,x,y\n,-,-\n" + rows));
  CHECK(fit("town,x,y\n" + rows + "Total,9,15\n").rows.rows() == 3);
  CHECK(fit("town,x,y\n" + rows + "Total,2,7\n").rows.rows() == 4);
}

TEST_CASE_FIXTURE(Files, "unpaired quotes never join rows") {
  const CellTable messages{{"ham", "\"Hello\" she said to me"},
                           {"spam", "\"Win a prize now, call us"},
                           {"ham", "see you at the gate"},
                           {"spam", "a screen of 27\" for free"}};
  std::string table;
  for (const auto& row : messages) table += text(row[0], '\t', row[1], '\n');
  CHECK(read_all_cells(coding.fit({put(table, "messages")}, {.label = 0})[0]) == messages);

  for (const char delimiter : {'\t', ','}) {
    const auto paired = text("kind", delimiter, "text\na", delimiter, "\"pay that invoice now\nb",
                             delimiter, "a screen of 27\"\n");
    CHECK_THROWS_CONTAINING(FileError, "line 2: a quote here closes on line 3", fit(paired));
    CHECK(fit(paired, {.quoting = false}).rows.rows() == 2);
    CHECK(fit(paired, {.quoting = true}).rows.rows() == 1);
  }
  CHECK_THROWS_CONTAINING(FileError, "line 2, column 2: a quote is not closed",
                          fit("x,text\n1,\"open\n2,plain\n3,\"quoted\"\n"));
  CHECK(fit("text\n\"to be, or not\"\n\"to be\nor not to be\"\n", {.text = {0}}).rows.rows() == 2);
  CHECK(fit("text,x\n\"one, two\nthree\",1\nfour,2\n").rows.rows() == 2);
}

TEST_CASE_FIXTURE(Files, "a first row of words is a header or data only on evidence") {
  CHECK(fit("Oslo,cat\nBern,dog\nOslo,dog\n").rows.rows() == 3);
  CHECK(fit(",town,pet\n0,Oslo,cat\n1,Bern,dog\n").source.column_names ==
        Strings{"", "town", "pet"});
  CHECK(fit("Rome,-\nOslo,4\nBern,5\n").rows.rows() == 3);
  CHECK(fit("a1,cat\nb2,dog\nc3,dog\n").rows.rows() == 3);
  CHECK(fit("town,kind\nBern,dog\nOslo,cat\n").rows.rows() == 2);
  CHECK_THROWS_CONTAINING(FileError, "line 1: 'Rome,fox' may be a header or data",
                          fit("Rome,fox\nBern,dog\nOslo,dog\n"));
  CHECK_THROWS_CONTAINING(FileError, "may be a header or data", fit("apple\npear\nplum\npear\n"));
  CHECK(fit("text,spam\nwin a prize,spam\nsee you there,ham\n").rows.rows() == 2);
  CHECK(read_table(put("2020-01-22,2020-01-23\n1,5\n")).column_names.size() == 2);
  CHECK_THROWS_CONTAINING(FileError, "line 1, column 1: 'tbd'",
                          fit("tbd,a\n1,b\n2,c\ntbd,b\n4,c\n"));
  std::string table = "stadt,tier\n";
  for (int r = 0; r < 8; ++r) table += r % 2 == 0 ? "Bern,dog\n" : "Oslo,cat\n";
  CHECK(fit(table).rows.rows() == 8);
  CHECK_THROWS_CONTAINING(FileError, "line 2", fit("Oslo,3\nBern,4,5\nRome,6,7\nBern,8,9\n"));
}

TEST_CASE_FIXTURE(Files, "each line of a seeded text file is one row, whatever its punctuation") {
  std::mt19937 random(3);
  const Strings words{"rain", "falls,", "\"on", "the\"", "plain;", "12",
                      "#tag", "#",      "it's", "1,000", "a,b",    "|"};
  for (int round = 0; round < 40; ++round) {
    CellTable lines;
    std::string contents;
    for (int r = 0; r < 30; ++r) {
      std::string line = words[random() % words.size()] + " some more words";
      for (auto w = random() % 8; w > 0; --w) line += ' ' + words[random() % words.size()];
      lines.push_back({line + " here"});
      contents += line + " here\n";
    }
    CAPTURE(contents);
    CHECK(read_all_cells(coding.fit({put(contents, "lines.txt")})[0]) == lines);
  }
  CHECK(coding.content() == Content::words);
  CHECK(reloaded().read(put("rain,12\n", "later.txt")).rows.rows() == 1);
  CHECK(coding.fit({put("Thanks\nthe rain falls here\n\nthe rain has gone\n", "a.txt")})[0]
            .rows.rows() == 3);
  CHECK(coding.fit({put("red hat\nblue hat\nred shoe\n", "a.txt")})[0].rows.rows() == 3);
  CHECK(fit("a,1\na,2\n", {.format = FileFormat::lines}).rows.rows() == 2);
}

TEST_CASE_FIXTURE(Files, "JSON Lines gives a column for each key") {
  const std::string lines =
      R"({"id": 18446744073709551617, "at": {"x": 1.5}, "v": [1, 2], "tags": ["a", "b"], "ok": true})"
      "\r\n\n"
      R"({"ok": false, "v": [3, 4], "at": {"x": null}, "id": "q,\"\n\u00e9"})"
      "\n";
  for (const char* name : {"t.jsonl", "t.ndjson", "t"}) {
    const auto data = coding.fit({put(lines, name)}, {.id = "id"})[0];
    CHECK(data.source.column_names == Strings{"id", "at.x", "v.0", "v.1", "tags", "ok"});
    CHECK(read_all_cells(data) ==
          CellTable{{"18446744073709551617", "1.5", "1", "2", "a b", "true"},
                    {"q,\"\né", "", "3", "4", "", "false"}});
  }
  fit("x,y,town\n1,2,Oslo\n3,6,Bern\n5,7,Oslo\n");
  const auto later = put(R"({"town": "Bern", "x": 9})", "later.jsonl");
  CHECK(max_difference_from(coding.read(later), {{9, 6, 1, 0}}) == 0);
  const auto numbers = put("{\"a\":1,\"b\":2}\n{\"b\":4,\"a\":3}\n", "n.jsonl");
  CHECK(largest_difference(read_dense(numbers), Matrix<float>{{1, 2}, {3, 4}}) == 0);

  const auto read = [&](const std::string& contents) {
    return read_matrix(put(contents, "e.jsonl"));
  };
  CHECK_THROWS_CONTAINING(FileError, "line 3, key 'a': 'x' is not a number",
                          read("{\"a\":1}\n\n{\"a\":\"x\"}"));
  CHECK_THROWS_CONTAINING(FileError, "is one JSON object",
                          read_matrix(put(R"({"a":{"0":1,"1":2}})", "t.json")));
  CHECK_THROWS_CONTAINING(FileError, "line 2: invalid JSON", read("{\"a\":1}\n{\"a\":2"));
  CHECK_THROWS_CONTAINING(FileError, "line 1: the key 'a' occurs twice", read(R"({"a":1,"a":2})"));
  CHECK_THROWS_CONTAINING(FileError, "nested over 32 levels",
                          read("{\"a\":" + std::string(100'000, '[')));
}

TEST_CASE_FIXTURE(Files, "an unsupported format is rejected by name") {
  using namespace std::string_literals;
  for (const auto& [bytes, format] :
       {std::pair{"PAR1\x15\0PAR1"s, "Parquet"},
        {"ARROW1\0\0"s, "Feather"},
        {"PK\3\4\0xl/workbook.xml"s, ".xlsx"},
        {"PK\3\4\0mimetypeapplication/vnd.oasis.opendocument.spreadsheet"s, ".ods"},
        {"\xd0\xcf\x11\xe0\0"s, ".xls"},
        {"[\n {\"a\": 1}\n]"s, "JSON array"}}) {
    CHECK_THROWS_CONTAINING(FileError, format, fit(bytes));
    CHECK_THROWS_CONTAINING(FileError, format, read_matrix(put(bytes)));
  }
  const auto sparse = put("%%MatrixMarket matrix coordinate real general\n2 3 1\n2 1 5\n", "s.mtx");
  CHECK(max_difference_from(coding.fit({sparse}, {.encoding = "windows-1252"})[0],
                            {{0, 0, 0}, {5, 0, 0}}) == 0);
}

}  // namespace datasets_test

#include "label_rounds.hpp"

namespace datasets_test {

const std::string four_rows = "x,town\n1.5,Oslo\n2.5,Bern\n3.5,Oslo\n4.5,Bern\n";
const std::string four_rows_reversed = "town,x\nBern,4.50\nOslo,3.5\nBern,2.5\nOslo,1.5\n";
const std::string four_accounts = "account,x\n907,1.5\n311,2.5\n452,3.5\n128,4.5\n";

TEST_CASE_FIXTURE(Files, "class names are one across spaces, Unicode forms and case") {
  const auto classes = [&](const Strings& labels, ReadOptions options = {}) {
    std::string table = "x,y\n";
    for (const auto& label : labels) table += "0.5," + label + '\n';
    options.label = "y";
    auto data = fit(table, options);
    coding.read_labels(data, data.path, options);
    return classes_in(data);
  };
  CHECK(classes({"Café", "cafe\u0301", "\" Café\u3000\"", "CAFÉ"}) == Strings(4, "Café"));
  CHECK(classes({"a", "A", "é", "É", "e\u0301", "é"}) == Strings{"a", "A", "é", "É", "é", "é"});
  CHECK(classes({"AA", "Aa", "aa"}, {.case_sensitive_labels = true}) == Strings{"AA", "Aa", "aa"});
  CHECK(classes({"10", "2", "2.0", "-1", "2"}) == Strings{"10", "2", "2", "-", "2"});
  CHECK(coding.class_names() == Strings{"2", "10"});
  CHECK(classes({"1", "-1"}) == Strings{"1", "-1"});
  CHECK(classes({"01", "1", "+ve", "'+ve"}) == Strings{"01", "1", "+ve", "+ve"});

  SUBCASE("NA and -1 are classes beside empty cells, and else mark unlabelled rows") {
    CHECK(classes({"", "?", "NA", "-1", "EU"}) == Strings{"-", "-", "NA", "-1", "EU"});
    CHECK(classes({"Na", "Ca"}) == Strings{"Na", "Ca"});
    CHECK(classes({"-1", "0", "1", ""}) == Strings{"-1", "0", "1", "-"});
    CHECK(classes({"-1", "0", "1", "NA"}) == Strings{"-1", "0", "1", "-"});
    CHECK(classes({"NA", "EU", "n/a"}) == Strings{"-", "EU", "-"});
    CHECK(classes({"NA", "EU"}, {.missing_labels = Strings{""}}) == Strings{"NA", "EU"});
    CHECK(classes({"todo", "EU", ""}, {.missing_labels = Strings{"todo"}}) ==
          Strings{"-", "EU", "-"});
    CHECK_THROWS_CONTAINING(FileError, "'NA' may be a class", classes({"NA", "1", "2", ""}));
    CHECK_THROWS_CONTAINING(FileError, "'-1' may be a class", classes({"-1", "0", "1", "0"}));
  }
}

TEST_CASE_FIXTURE(Files, "a file of labels is matched by id, or else in order") {
  auto data = fit("name,x\nn1,5\nn2,6\nn3,8\nn4,3\n", {.id = "name"});
  const auto given = [&](const std::string& labels) {
    coding.read_labels(data, put(labels, "labels.csv"));
    return classes_in(data);
  };
  CHECK(given("id,class,weight\nn4,ox,0.5\nn1,Bee,1\nn2,,\n") == Strings{"Bee", "-", "-", "ox"});
  CHECK(given("n3,OX\nn2,bee\n") == Strings{"-", "Bee", "ox", "-"});
  CHECK(given("bee\nox\n?\nbee\n") == Strings{"Bee", "ox", "-", "Bee"});
  CHECK(reloaded().class_names() == Strings{"Bee", "ox"});
  CHECK_THROWS_CONTAINING(FileError, "line 3: the id 'n9' matches no row",
                          given("id,y\nn1,a\nn9,b\n"));
  CHECK_THROWS_CONTAINING(FileError, "matches no row", given("key,y\nm1,a\nm2,b\nm3,a\nm4,b\n"));
  CHECK_THROWS_CONTAINING(FileError, "cannot be told from answers",
                          given("id,class,confidence\nn1,a,0.5\n"));
  CHECK_THROWS_CONTAINING(FileError, "comes a second time", given("id,y\nn1,a\nn1,b\n"));
  CHECK_THROWS_CONTAINING(FileError, "'NA' may be a class", given("id,y\nn1,a\nn2,NA\n"));
  CHECK_THROWS_CONTAINING(FileError, "has 2 labels for the 4 rows", given("0\n1\n"));
  data = fit(four_rows);
  CHECK_THROWS_CONTAINING(FileError, "the option `label`", coding.read_labels(data, data.path));
}

TEST_CASE_FIXTURE(Rounds, "labels join on a column that both files have, and never by position") {
  const Strings expected{"a", "b", "c", "d"};
  for (const auto* labels :
       {"account,class\n128,d\n311,b\n452,c\n907,a\n", "class,Number\nd,128\nb,311\nc,452\na,907\n",
        "x,kind,account\n4.5,d,128\n2.50,b,311\n3.5,c,452\n1.5,a,907\n"}) {
    start(four_accounts);
    CHECK(run_round({labels}) == expected);
  }
  start("id,x\n1,1.5\n2,2.5\n3,3.5\n4,4.5\n");
  CHECK(run_round({",class\n0,a\n1,b\n2,c\n3,d\n"}) == expected);
  CHECK_THROWS_CONTAINING(FileError, "name the column 'id'", run_round({",class\n1,b\n3,d\n"}));
  put("id,x\n1,4.5\n2,2.5\n3,3.5\n4,1.5\n");
  CHECK_THROWS_CONTAINING(FileError, "have moved", run_round({"id,class\n1,a\n"}));
  start("x,class\n1.5,first\n2.5,first\n2.5,second\n2.5,first\n");
  CHECK(run_round({"id,x,class,label\n3,2.5,first,a\n"}) == Strings{"-", "-", "-", "a"});
  start(four_rows);
  CHECK_THROWS_CONTAINING(FileError, "name the column 'id'",
                          run_round({"row,class,by\n3,a,me\n1,a,me\n0,b,me\n2,b,me\n"}));
  CHECK_THROWS_CONTAINING(FileError, "names several rows", run_round({"town,class\nBern,a\n"}));
  CHECK_THROWS_CONTAINING(FileError, "numbered from 0",
                          run_round({"id,class\n1,a\n2,b\n3,c\n4,d\n"}));
}

TEST_CASE_FIXTURE(Rounds, "labels add up, conflicts are reported, and labels can be withdrawn") {
  start("x,y\n1.5,ox\n2.5,ox\n3.5,\n4.5,\n", {.label = "y"});
  CHECK(run_round({"id,class\n1,bee\n", "id,class\n2,ant\n"}) == Strings{"ox", "bee", "ant", "-"});
  CHECK(is_noted(data, "conflict: row '1' has the label 'bee'"));
  const auto old_output = write_output().format();
  CHECK(run_round({}) == Strings{"ox", "bee", "ant", "-"});
  CHECK(!update.has_changed);

  put("x,y\n1.5,cow\n2.5,ox\n3.5,\n4.5,\n");
  CHECK(run_round({"id,class\n2,fly\n"}) == Strings{"cow", "bee", "fly", "-"});
  CHECK(run_round({old_output}) == Strings{"cow", "bee", "fly", "-"});
  CHECK(is_noted(data, "which is older; kept the label 'fly'"));
  CHECK(run_round({}, {.withdrawn_ids = {"1"}}) == Strings{"cow", "-", "fly", "-"});
  CHECK(run_round({old_output}) == Strings{"cow", "-", "fly", "-"});
  CHECK_THROWS_CONTAINING(InvalidInput, "no label to withdraw",
                          run_round({}, {.withdrawn_ids = {"3"}}));
  CHECK(run_round({}, {.withdraw_all = true}) == Strings{"cow", "ox", "-", "-"});
}

TEST_CASE_FIXTURE(Rounds, "rows keep their labels when the data is sorted or changed") {
  start(four_rows);
  run_round({"id,class\n0,a\n1,b\n"});
  auto output = write_output({2, 3});
  output.at(2, "label") = "c";
  put(four_rows_reversed);
  CHECK_THROWS_CONTAINING(FileError, "have moved", run_round({"id,class\n3,d\n"}));
  CHECK(run_round({output.format()}) == Strings{"-", "c", "b", "a"});
  CHECK(update.skipped_rows == std::vector<Index>{0});

  put("x,town\n1.75,Oslo\n2.5,Bern\n3.5,Oslo\n4.5,Bern\n");
  CHECK(run_round({}) == Strings{"-", "b", "c", "-"});
  CHECK(update.missing_ids.size() == 1);
  CHECK_THROWS_CONTAINING(FileError, "line 2: the labelled row '0' is not in",
                          run_round({output.format()}));
  CHECK(run_round({output.format()}, {.trust_ids = true}) == Strings{"a", "b", "c", "-"});

  SUBCASE("an id holds an edited row, but not a row of other data") {
    start(four_accounts, {.id = "account"});
    run_round({"id,class\n907,a\n311,b\n452,c\n"});
    put("account,x\n452,3.5\n907,9.5\n311,2.5\n555,4.5\n");
    CHECK(run_round({}) == Strings{"c", "a", "b", "-"});
    put("account,x\n452,3.5\n907,1.5\n311,2.5\n555,9.5\n");
    CHECK(run_round({}) == Strings{"c", "-", "b", "-"});
    CHECK(update.missing_ids == Strings{"907"});
    put("account,x\n452,7\n907,8\n311,9\n");
    CHECK(run_round({}) == Strings(3, "-"));
  }
  SUBCASE("an ignored column tells equal rows apart, and may be edited where there are none") {
    start("name,x\nAnn,5\nBob,5\nCy,7\n", {.ignore = {"name"}});
    run_round({"id,class\n0,a\n2,b\n"});
    put("name,x\nCyril,7\nBob,5\nAnn,5\n");
    CHECK(run_round({}) == Strings{"b", "-", "a"});
  }
  SUBCASE("ids that count the rows are no key, and duplicates keep one label each") {
    start("id,x\n1,5\n2,5\n3,7\n4,8\n", {.id = "id"});
    run_round({"id,class\n2,a\n3,b\n"});
    put("id,x\n1,7\n2,8\n3,5\n4,5\n");
    CHECK(run_round({}) == Strings{"b", "-", "-", "a"});
  }
}

TEST_CASE_FIXTURE(Rounds, "what was typed into an output is taken or rejected, and no guess is") {
  start(four_rows);
  run_round({"id,class\n0,a\n1,b\n"});
  auto output = write_output({3});
  const auto prediction = guess_classes(data);
  const LabelSources model{.predict = [&] { return Prediction(prediction); }};
  const auto check_throws = [&](const std::string& words) {
    CHECK_THROWS_CONTAINING(FileError, words, run_round({output.format()}, model));
  };
  SUBCASE("unedited") { CHECK(run_round({output.format()}) == Strings{"a", "b", "-", "-"}); }
  SUBCASE("over a prediction") {
    output.at(2, "class") = "b";
    CHECK(run_round({output.format()}) == Strings{"a", "b", "b", "-"});
    output.at(2, "label") = "c";
    check_throws("line 4: the label is 'c', but the class was changed to 'b'");
  }
  SUBCASE("one file, edited in each round") {
    for (const auto* name : {"c", "d", "c"}) {
      output.at(3, "label") = name;
      CHECK(run_round({output.format()})[3] == name);
    }
    run_round({}, {.withdrawn_ids = {"3"}});
    CHECK(run_round({output.format()})[3] == "-");
  }
  SUBCASE("a name that starts with an apostrophe") {
    output.at(3, "label") = text_cell("'=2");
    CHECK(run_round({output.format()})[3] == "'=2");
  }
  SUBCASE("saved by R") {
    for (auto& line : output.lines) std::ranges::replace(line, "", "NA");
    CHECK(run_round({output.format()}) == Strings{"a", "b", "-", "-"});
  }
  SUBCASE("in another column") {
    for (auto& line : output.lines) line.emplace_back();
    output.lines[0].back() = "answer";
    output.at(3, "answer") = "a";
    check_throws("line 5: 'a' stands in the added column 'answer'");
    CHECK(run_round({output.format()}, {}, {.label = "answer"})[3] == "a");
    output.lines[0].back() = "notes";
    output.at(3, "ask") = "a";
    check_throws("'a' stands in the column 'ask'");
  }
  SUBCASE("a class that a spreadsheet took for a date") {
    output.at(0, "class") = output.at(2, "class") = "02-Jan";
    check_throws("all 2 lines of one class were changed");
  }
  SUBCASE("some columns sorted") {
    std::swap(output.at(0, "checksum"), output.at(3, "checksum"));
    check_throws("does not belong with its checksum");
  }
  SUBCASE("cut down") {
    output.remove_column("checksum");
    CHECK(run_round({output.format()}, model) == Strings{"a", "b", "-", "-"});
    CHECK_THROWS_CONTAINING(FileError, "may be a guess or a correction",
                            run_round({output.format()}));
    output.remove_column("label");
    CHECK(run_round({output.format()}, model) == Strings{"a", "b", "-", "-"});
    for (const auto* name : {"confidence", "ask"}) output.remove_column(name);
    check_throws("repeats the model's own prediction");
    CHECK(run_round({output.format()}, {.accept_predictions = true}) ==
          Strings{"a", "b", "a", "b"});
  }
}

TEST_CASE_FIXTURE(Rounds, "an output that was edited is kept, and one that was not is replaced") {
  start(four_rows);
  auto output = write_output({1});
  CHECK(write_predictions(*this / "out.csv", data, {}, {2}).empty());
  output.at(1, "label") = "a";
  put(output.format(), "out.csv");
  CHECK(text_in(write_predictions(*this / "out.csv", data, {})) == output.format());
  write_predictions(*this / "out.tsv", data, {});
  CHECK(
      text_in(*this / "out.tsv").starts_with("id\tclass\tconfidence\task\tlabel\tchecksum\n0\t\t"));
}

TEST_CASE_FIXTURE(Rounds, "the counts of the classes query a rare name near a common one") {
  start("x,y\n1,spam\n2,spam\n3,spma\n4,class1\n5,class1\n6,class2\n", {.label = "y"});
  CHECK(update.summary ==
        "Labels: 'class1' 2, 'spam' 2, 'class2' 1, 'spma' 1\n"
        "warning: is 'spma' (1 label) a typing error for 'spam' (2)?");
}

TEST_CASE_FIXTURE(Rounds, "the structure and the purpose decide which subdirectories are classes") {
  using enum LabelPurpose;
  Index tree_count = 0;
  // Returns the class of the first file in each subdirectory, in the order of their names.
  const auto decide = [&](const std::map<std::string, int>& sizes, const LabelSources& sources,
                          const Strings& patterns = {}) {
    const auto root = text("tree", ++tree_count);
    for (const auto& [directory, size] : sizes) {
      for (int i = 0; i < size; ++i)
        put(text("a b ", directory, i), text(root, '/', directory, i, ".txt"));
    }
    data = fit_directory(root);
    coding.update_labels(data, sources, {.class_directories = patterns});
    Strings firsts;
    for (const auto& entry : sizes) {
      const auto row = std::ranges::find(data.ids, entry.first + "0.txt") - data.ids.begin();
      firsts.push_back(classes_in(data)[row]);
    }
    return firsts;
  };
  const std::map<std::string, int> pooled{{"cat/", 1}, {"dog/", 2}, {"rest/", 8}};
  const std::map<std::string, int> years{{"2023/", 3}, {"2024/", 4}};
  const std::map<std::string, int> splits{{"a/x/", 1}, {"a/y/", 1}, {"b/x/", 1}, {"b/y/", 1}};
  CHECK(decide({{"unsorted/", 3}}, {}) == Strings{"-"});
  CHECK(decide({{"", 2}, {"cat/", 1}, {"dog/pup/", 1}}, {}) == Strings{"-", "cat", "dog"});
  CHECK(decide({{"test/", 1}, {"train/a/", 1}, {"train/b/", 1}}, {}) == Strings{"-", "a", "b"});
  CHECK(decide(pooled, {.purpose = suggestion}) == Strings{"cat", "dog", "-"});
  CHECK(is_noted(data, "took the subdirectories 'cat', 'dog' for classes, but not 'rest'"));
  put("a b", text("tree", tree_count, "/fox/0.txt"));
  data = coding.read(data.path);
  coding.update_labels(data, {});
  CHECK(std::ranges::count(classes_in(data), "fox") == 1);
  CHECK(std::ranges::count(classes_in(data), "-") == 8);
  CHECK(decide({{"2022/", 1}, {"2023/", 1}, {"2024/", 8}}, {.purpose = suggestion}) ==
        Strings(3, "-"));
  CHECK_THROWS_CONTAINING(FileError, "'!rest'", decide(pooled, {.purpose = training}));
  CHECK(decide(pooled, {}, {"*"}) == Strings{"cat", "dog", "rest"});
  CHECK(decide(pooled, {}, {"!dog"}) == Strings{"cat", "-", "rest"});
  put("a b", "later/incoming/0.txt");
  data = coding.read(*this / "later");
  CHECK(coding.update_labels(data, {}).label_count == 0);
  CHECK(decide(years, {.purpose = suggestion}) == Strings{"-", "-"});
  CHECK_THROWS_CONTAINING(FileError, "may all be classes", decide(years, {.purpose = prediction}));
  CHECK(decide(years, {.files = {put("id,class\n2023/0,a\n2024\\1.txt,b\n", "l.csv")}}) ==
        Strings{"a", "-"});
  CHECK_THROWS_CONTAINING(FileError, "'a/*'", decide(splits, {}));
  CHECK(decide(splits, {}, {"a/*"}) == Strings{"x", "y", "-", "-"});
}

TEST_CASE_FIXTURE(Rounds, "a file is found by its name, and keeps its label when it is moved") {
  for (const auto* name : {"1", "2", "10"}) put(text("a b ", name), text("d/", name, ".txt"));
  data = fit_directory("d");
  coding.add_labels(data, put("document,label\n1,a\n2,b\n10,c\n", "l.csv"));
  CHECK(classes_in(data) == Strings{"a", "c", "b"});
  std::filesystem::rename(*this / "d/1.txt", *this / "d/3.txt");
  data = coding.read(*this / "d");
  coding.add_labels(data, put("path,label\nabove/d/2.txt,e\n", "l.csv"));
  CHECK(classes_in(data) == Strings{"c", "e", "a"});
}

}  // namespace datasets_test

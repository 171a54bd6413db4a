// Which kind a column gets, and which values its cells.

#include "datasets/files.hpp"

namespace datasets_test {

TEST_CASE_FIXTURE(Files, "whole numbers are ids only by the word id, or if they number the rows") {
  const auto is_feature = [&](const std::string& name, int first, int step) {
    std::string table = name + ",x\n";
    for (int r = 0; r < 30; ++r) table += text(first + r * step, ',', r % 4, ".5\n");
    return fit(table, {.finds_id = true}).rows.cols() == 2;
  };
  for (const char* name :
       {"AMOUNT_PAID", "AmountPAID", "GRID", "LIPID", "Paid", "NO", "heat_index"}) {
    CAPTURE(name);
    CHECK(is_feature(name, 2010, 17));
  }
  for (const char* name : {"ID", "customer_id", "CustomerID", "orderId", "Order No."}) {
    CAPTURE(name);
    CHECK_FALSE(is_feature(name, 2010, 17));
  }
  CHECK(is_feature("year", 1990, 1));
  CHECK_FALSE(is_feature("row", 1, 1));
}

TEST_CASE_FIXTURE(Files, "the id column has distinct values in all rows") {
  CHECK(fit("x,Id\n0.5,7\n1.5,b\n", {.finds_id = true}).ids == Strings{"7", "b"});
  std::string table = "customer_id,order,x\n";
  for (int r = 0; r < 3000; ++r) table += text('c', r % 2999, ",o", r, ',', r % 3, '\n');
  CHECK(fit(table, {.finds_id = true}).ids.at(2999) == "o2999");
}

TEST_CASE_FIXTURE(Files, "short distinct titles are text") {
  std::string table = "product,x\n";
  for (const char* colour : {"Red", "Blue", "Green"}) {
    for (const char* item : {"Hat", "Shoe", "Coat"}) table += text(colour, ' ', item, ",1\n");
  }
  const auto data = fit(table, {.ignore = {"x"}, .finds_id = true});
  CHECK(data.ids.empty());
  CHECK(coding.feature_names() == Strings{"blue", "coat", "green", "hat", "red", "shoe"});
}

TEST_CASE_FIXTURE(Files, "numbers among placeholders stay numbers") {
  const auto make_table = [](const std::string& placeholder) {
    std::string table = "x,y\n";
    for (int r = 0; r < 30; ++r) table += (r % 10 == 1 ? text(r + 0.5) : placeholder) + ",1\n";
    return table;
  };
  const auto check_values = [&](const Dataset& data) {
    CHECK(coding.feature_names() == Strings{"x", "y", "x is missing"});
    CHECK(row_in(data, 21)(0, 0) == 21.5);
    CHECK(row_in(data, 22)(0, 0) == 11.5);
  };
  for (const char* placeholder : {"-", "unknown", "None", "Na"})
    check_values(fit(make_table(placeholder)));
  CHECK_THROWS_CONTAINING(FileError, "`missing_values`", fit(make_table("pending")));
  for (const char* code : {"pending", "-999"}) {
    check_values(fit(make_table(code), {.missing_values = {code}}));
    check_values(reloaded().read(*this / "t.csv"));
  }
  fit("ion,x\nNa,1\nCa,2\nunknown,3\nNA,4\nNa,7\n");
  CHECK(coding.feature_names() == Strings{"x", "ion=Ca", "ion=Na", "ion=unknown"});
}

TEST_CASE_FIXTURE(Files, "thousands separators are read only where they are certain") {
  for (const char* table :
       {"a;b\n2.626;7\n980;6\n", "a;b\n2.626;7\n1.777;6\n", "a\tb\n2.626\t7\n980\t6\n",
        "a;b\n2,626;7\n980;6\n", "a,b\n\"2,626\",7\n980,6\n", "a\n2.626\n980\n"}) {
    CAPTURE(table);
    CHECK_THROWS_CONTAINING(FileError, "line 2, column 1: the", fit(table));
    CHECK_THROWS_CONTAINING(FileError, "may mark decimals or thousands", read_matrix(put(table)));
  }
  CHECK(max_difference_from(fit("a;b\n2.626;7\n980;6\n", {.decimal_mark = ','}),
                            {{2626, 7}, {980, 6}}) == 0);
  CHECK(max_difference_from(fit("a;b\n2.625;7\n980;6\n", {.decimal_mark = '.'}),
                            {{2.625, 7}, {980, 6}}) == 0);
  for (const char* table :
       {"a;b\n2.626;7,5\n980;6\n", "a,b\n\"2,626\",7.5\n980,6\n", "a;b\n2 626;7,5\n980;6\n"}) {
    CHECK(max_difference_from(fit(table), {{2626, 7.5}, {980, 6}}) == 0);
  }
  std::string long_table = "a;b\n";
  for (int r = 0; r < 2000; ++r) long_table += "980;6\n";
  CHECK_THROWS_CONTAINING(FileError, "line 2002, column 1: the point",
                          fit(long_table + "2.626;7\n"));
}

TEST_CASE_FIXTURE(Files, "dates with two-digit years give the features of those with four") {
  const auto make_table = [](const char* pattern, int first_year, int last_year) {
    std::string table = "born,x\n";
    for (int year = first_year; year <= last_year; ++year) {
      std::tm date{};
      date.tm_year = year - 1900;
      date.tm_mon = year % 12;
      date.tm_mday = std::string_view(pattern).contains("%d") ? 1 + year % 28 : 1;
      std::array<char, 32> field{};
      std::strftime(field.data(), field.size(), pattern, &date);
      table += text(field.data(), ",1\n");
    }
    return table;
  };
  for (const auto& [first, last] :
       {std::pair{1940, 1999}, {1928, 2005}, {1995, 2038}, {2020, 2050}}) {
    CAPTURE(first);
    const auto days = materialize(fit(make_table("%Y-%m-%d", first, last)).rows);
    for (const char* pattern : {"%d-%b-%y", "%d-%m-%y", "%m/%d/%y"}) {
      CAPTURE(pattern);
      CHECK(max_difference_from(fit(make_table(pattern, first, last)), days) == 0);
    }
    const auto months = materialize(fit(make_table("%Y-%m", first, last)).rows);
    CHECK(max_difference_from(fit(make_table("%b-%y", first, last)), months) == 0);
    CHECK(max_difference_from(reloaded().read(*this / "t.csv"), months) == 0);
  }
  const auto century = materialize(fit(make_table("%Y-%m-%d", 1922, 2021)).rows);
  CHECK_THROWS_CONTAINING(FileError, "`min_year`", fit(make_table("%d-%b-%y", 1922, 2021)));
  CHECK(max_difference_from(fit(make_table("%d-%b-%y", 1922, 2021), {.min_year = 1922}), century) ==
        0);
  CHECK_THROWS_CONTAINING(FileError, "may start with the day or with the year",
                          fit("day,x\n24-03-01,1\n24-03-15,2\n24-04-28,4\n"));
}

TEST_CASE_FIXTURE(Files, "True and False are 1 and 0 in a numeric table") {
  const auto path = put("x,red,blue,kind\n0.5,True,False,cat\n2,FALSE,true,dog\n");
  const auto table = read_table(path);
  CHECK(largest_difference(table.features.dense(), Matrix<float>{{0.5, 1, 0}, {2, 0, 1}}) == 0);
  CHECK(table.class_names == Strings{"cat", "dog"});
  CHECK(read_dense(put("True,False\nFalse,False\n")).shape()[0] == 2);
  CHECK(read_table(put("x,paid\n1,True\n2,False\n")).class_names == Strings{"False", "True"});
}

}  // namespace datasets_test

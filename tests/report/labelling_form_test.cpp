// tests/programs/page_test.py tests the page's behaviour in a browser.
#include <numeric>
#include <ranges>

#include "layerwise/report.hpp"
#include "support.hpp"

namespace labelling_form_test {

using namespace layerwise;

struct MockLabeller {
  std::vector<Doubt> doubted{};

  const std::vector<Doubt>& doubts() const { return doubted; }
  static Matrix<float> transform(const Rows<float>& x) { return materialize(x); }
};

std::string render_form(const Rows<float>& x, const LabellingView& view,
                        const std::vector<Doubt>& doubts = {}) {
  const Prediction no_prediction;
  return detail::report::LabellingForm(x, no_prediction, doubts, view).render();
}

TEST_CASE("every asked row gets one card") {
  const auto x = support::normal_matrix(500, 2);
  LabellingView view{.asked = std::vector<Index>(500)};
  std::ranges::iota(view.asked, 0);
  const auto form = render_form(as_rows<float>(x), view, {{.row = 7}});
  CHECK(std::ranges::distance(form | std::views::split(std::string_view("<article"))) == 501);
  CHECK(!form.contains("data-checksum"));
  CHECK(render_form(as_rows<float>(x), {}).empty());
}

TEST_CASE("a row without a source is shown as its numbers or its pixels") {
  const Matrix<float> x{{0, 1234567, 0, 0.1F}};
  LabellingView view{.asked = {0}, .column_names = {"a", "b", "c", "d"}};
  const auto dense_form = render_form(as_rows<float>(x), view);
  CHECK((dense_form.contains(">a</dt>") && dense_form.contains(">1234567</dd>")));
  const auto sparse_form = render_form(as_rows<float>(to_sparse(x)), view);
  CHECK((!sparse_form.contains(">a</dt>") && sparse_form.contains(">0.1</dd>")));
  view.image = ImageShape{1, 2, 2};
  CHECK(render_form(as_rows<float>(x), view).contains("src='data:image/png;base64,iVBOR"));
}

TEST_CASE("a long document is cut between two characters") {
  std::string document = "a";
  while (document.size() < 100'001) document += "é";
  const auto markup = detail::report::render_document(document);
  CHECK((markup.contains("é</div>") && markup.contains("The first 99999 of 100001 bytes")));
}

TEST_CASE("a round that describes other rows is rejected") {
  const auto x = support::normal_matrix(5, 2);
  const auto add_round = [&](const MockLabeller& model, const LabellingView& view) {
    Report().add_labelling(model, x, {}, view);
  };
  CHECK_THROWS_CONTAINING(InvalidInput, "view.asked has the row index 5",
                          add_round({}, {.asked = {5}}));
  CHECK_THROWS_CONTAINING(InvalidInput, "view.labels has 2 entries",
                          add_round({}, {.labels = {0, 1}}));
  CHECK_THROWS_CONTAINING(InvalidInput, "the row index -1", add_round({{{.row = -1}}}, {}));
}

}  // namespace labelling_form_test

#include "layerwise/stack.hpp"

#include "layerwise/layers/side_by_side.hpp"
#include "support.hpp"

namespace stack_test {

using namespace layerwise;
using namespace support;

// Adds 1000 to its input, and records the first number of each row that it trains on.
class Recorder : public LayerBase<Recorder> {
 public:
  static std::string name() { return "Recorder"; }
  Index outputs() const { return inputs(); }

  void learn(const Rows<float>& x) {
    seen.clear();
    learn_more(x, {});
  }

  void learn_more(const Rows<float>& x, const Run& /*run*/) {
    const auto rows = materialize(x);
    for (Index r = 0; r < x.rows(); ++r) seen.push_back(int(rows(r, 0)));
    on_demand = x.is_on_demand();
    if (seen.back() == 1013) throw Error("injected failure");
  }

  static void encode(Block<const float> in, Block<float> out) {
    for_cells(out, [=](auto at) { at.store(out, at(in) + 1000.0F); });
  }

  std::vector<int> seen;
  bool on_demand = false;
};

using Seen = std::vector<int>;

const Matrix<float> source{{1, 0}, {2, 0}};
const Matrix<float> valid{{7, 0}};
const Matrix<float> last{{9, 0}};
const Matrix<float> failing_rows{{13, 0}};

TEST_CASE("fit trains below the first transductive layer, and adapt from there up") {
  Stack<Recorder, Transductive<Recorder>, Recorder> stack;
  CHECK_THROWS_CONTAINING(NotFitted, "layer 0, Recorder, is not fitted: call fit",
                          stack.adapt(valid));
  stack.fit(source);
  CHECK_THROWS_CONTAINING(NotFitted, "layer 1, Transductive<Recorder>, is not fitted: call adapt",
                          stack.transform(valid));
  CHECK(stack.transform_to<0>(valid)(0, 0) == 1007);
  stack.adapt(valid).adapt(last);
  CHECK(stack.layer<0>().seen == Seen{1, 2});
  CHECK(stack.layer<1>().seen == Seen{1009});
  CHECK(stack.layer<2>().seen == Seen{2009});
  CHECK(stack.transform(valid)(0, 0) == 3007);

  stack.partial_fit(source);
  CHECK(stack.layer<0>().seen == Seen{1, 2, 1, 2});
  CHECK_THROWS_CONTAINING(NotFitted, "call adapt", stack.transform(valid));
}

TEST_CASE("a failure leaves the stack as it was") {
  Stack<Recorder, Transductive<Recorder>> stack;
  stack.fit(source, valid);
  CHECK_THROWS_CONTAINING(Error, "injected failure", stack.adapt(failing_rows));
  CHECK_THROWS_CONTAINING(Error, "injected failure", stack.fit(last, failing_rows));
  CHECK_THROWS_CONTAINING(InvalidInput, "3 columns, but it had 2",
                          stack.adapt(normal_matrix(4, 3)));
  CHECK_THROWS_CONTAINING(InvalidInput, "the target has 3 columns",
                          stack.fit(source, normal_matrix(4, 3)));
  CHECK_THROWS_CONTAINING(InvalidInput, "the target has NaN at row 0, column 1",
                          stack.fit(last, Matrix<float>{{0, NAN}}));
  CHECK(stack.layer<0>().seen == Seen{1, 2});
  CHECK(stack.layer<1>().seen == Seen{1007});
}

TEST_CASE("marks choose the rows, and one target never leaks into the next") {
  Stack<SourceAndTarget<Recorder>, TargetThenSource<Recorder>, SourceThenTarget<Recorder>, Recorder>
      stack;
  CHECK_THROWS_CONTAINING(InvalidInput, "needs a target", stack.fit(source));
  stack.fit(source, valid, last);
  CHECK(stack.layer<0>().seen == Seen{1, 2, 7, 9});
  CHECK(stack.layer<1>().seen == Seen{1007, 1009, 1001, 1002});
  CHECK(stack.layer<2>().seen == Seen{2001, 2002, 2007, 2009});
  stack.adapt(last);
  CHECK(stack.layer<2>().seen == Seen{2001, 2002, 2009});
  CHECK(stack.layer<3>().seen == Seen{3009});

  Stack<Transductive<Recorder>, SourceAndTarget<Recorder>> impossible;
  CHECK_THROWS_CONTAINING(InvalidOption, "follows a layer that trains",
                          impossible.fit(source, valid));
}

TEST_CASE("each target starts from the layer as it was before the first, however it was trained") {
  SourceThenTarget<Recorder> trained;
  Stack stack{trained.fit(source)};
  stack.layer<0>().partial_fit(source);
  CHECK(stack.adapt(valid).adapt(last).layer<0>().seen == Seen{1, 2, 1, 2, 9});
}

TEST_CASE("a marked stack trains all its layers as the mark says") {
  Stack<SourceThenTarget<Stack<Recorder, Transductive<Recorder>>>> stack;
  CHECK(stack.fit(source, valid).layer<0>().layer<0>().seen == Seen{1, 2, 7});
  CHECK(stack.transform(last)(0, 0) == 2009);
}

TEST_CASE("marks inside a composite choose the rows as they do in a stack") {
  using Inner = SideBySide<SourceAndTarget<Recorder>, SourceThenTarget<Recorder>>;
  Stack<Recorder, SideBySide<Recorder, Stack<Recorder, Transductive<Recorder>>, Inner>, Recorder>
      stack;
  const auto& parts = stack.layer<1>();
  CHECK_THROWS_CONTAINING(InvalidInput, "needs a target", stack.fit(source));
  CHECK_FALSE(stack.layer<0>().fitted());
  stack.fit(source, valid).adapt(last);
  CHECK(parts.part<0>().seen == Seen{1001, 1002});
  CHECK(parts.part<1>().layer<0>().seen == Seen{1001, 1002});
  CHECK(parts.part<1>().layer<1>().seen == Seen{2009});
  CHECK(parts.part<2>().part<0>().seen == Seen{1001, 1002, 1007});
  CHECK(parts.part<2>().part<1>().seen == Seen{1001, 1002, 1009});
  CHECK(stack.layer<2>().seen == Seen{2009});

  stack.partial_fit(source);
  CHECK(parts.part<0>().seen == Seen{1001, 1002, 1001, 1002});
  CHECK(parts.part<2>().part<1>().seen == Seen{1001, 1002, 1001, 1002});
  CHECK_THROWS_CONTAINING(NotFitted, "call adapt", stack.transform(valid));
  CHECK(stack.adapt(valid).transform(valid).shape()[1] == 8);
  stack.forget();
  CHECK_FALSE(parts.part<2>().part<0>().fitted());

  Stack<Transductive<Recorder>, Inner> impossible;
  CHECK_THROWS_CONTAINING(InvalidOption, "follows a layer that trains",
                          impossible.fit(source, valid));
}

TEST_CASE("EachSet is refitted inside a composite in which nothing else adapts") {
  Stack<SideBySide<EachSet<Recorder>, Recorder>, Recorder> stack;
  stack.fit(source, valid);
  CHECK(stack.layer<0>().part<0>().seen == Seen{7});
  CHECK(stack.layer<0>().part<1>().seen == Seen{1, 2});
  CHECK(stack.layer<1>().seen == Seen{1001, 1002});
}

// Counts the rows that it encodes.
struct CountingRecorder : LayerBase<CountingRecorder> {
  static inline Index row_count = 0;

  static std::string name() { return "CountingRecorder"; }
  Index outputs() const { return inputs(); }
  void learn(const Rows<float>& /*x*/) {}

  static void encode(Block<const float> in, Block<float> out) {
    row_count += in.rows;
    Recorder::encode(in, out);
  }
};

TEST_CASE("training encodes each row once inside composites, if the outputs fit the budget") {
  using Inner = SideBySide<Stack<CountingRecorder, Recorder>, Recorder>;
  Stack stack{SideBySide<Stack<Inner, Recorder>>{}.weighted(2), Recorder{}};
  for (const Index budget : {64, 63}) {  // twice the bytes of the composite's output
    CountingRecorder::row_count = 0;
    stack.set_memory_budget(budget).fit(source);
    CHECK(stack.layer<1>().seen == Seen{6002, 6004});
    CHECK(CountingRecorder::row_count == (budget == 64 ? 2 : 4));
  }
}

TEST_CASE("a layer that is refitted keeps nothing of an earlier source") {
  Stack<SourceThenTarget<Recorder>> stack;
  stack.fit(source, valid).layer<0>().fit_transform(last);
  CHECK(stack.adapt(valid).layer<0>().seen == Seen{9, 7});
}

TEST_CASE("a nested stack is flattened, and its type is deduced") {
  Stack nested{Stack<Recorder, Transductive<Recorder>>{}, Recorder{}};
  static_assert(decltype(nested)::size == 3);
  CHECK(nested.name() == Stack<Recorder, Transductive<Recorder>, Recorder>().name());
  CHECK(nested.fit(source, valid).layer<2>().seen == Seen{2007});
}

TEST_CASE("adapt does nothing without a transductive layer, and the budget bounds what is kept") {
  Stack<Recorder, Recorder> stack;
  CHECK(stack.fit(source).adapt(valid).layer<1>().seen == Seen{1001, 1002});
  CHECK_FALSE(stack.layer<1>().on_demand);
  CHECK(stack.set_memory_budget(15).fit(source).layer<1>().seen == Seen{1001, 1002});
  CHECK(stack.layer<1>().on_demand);
}

// Its output depends on the batch, and `describe` forgets what it learned.
class Faulty : public LayerBase<Faulty> {
 public:
  static std::string name() { return "Faulty"; }
  Index outputs() const { return inputs(); }
  void learn(const Rows<float>& /*x*/) { shift_ = 1; }

  void encode(Block<const float> in, Block<float> out) const {
    detail::fill(out, shift_ + float(in.rows));
  }

 private:
  float shift_ = 0;
};

TEST_CASE("the layer checks catch a faulty layer") {
  auto broken = check_layer(Faulty{}, normal_matrix(20, 3));
  broken.resize(3);  // the last claim, too, depends on how many threads the machine has
  CHECK(broken ==
        std::vector<std::string>{"a row's features depend on the other rows of its batch",
                                 "describe omits state that transform needs",
                                 "transform gives different features on one thread and on two"});
}

}  // namespace stack_test

// Picks a stack for Fashion-MNIST's four unseen classes, using the labels of the other six alone.
//
//   examples/run search
//
// Writes search.jsonl, search.safetensors and search.html. If it is killed, run it again: it goes
// on from the journal.

#include <iostream>
#include <layerwise/layerwise.hpp>
#include <layerwise/report.hpp>
#include <layerwise/selection.hpp>

#include "fashion.hpp"
#include "program.hpp"

namespace {

using namespace layerwise;

void search_and_report() {
  const auto source = fashion::source();

  const Space first = [](Sampler& draw) {
    return Stack{PowerTransform{{.exponent = draw.log_uniform(0.25, 1)}},
                 PCA{{.components = draw.log_integer(32, 128)}}};
  };
  const Space hidden = [](Sampler& draw) {
    return DAE<>{
        {.hidden = draw.log_integer(256, 1024),
         .noise = {draw.uniform(0.1, 0.7)},
         .training = {.rate = draw.log_uniform(1e-3, 1e-2), .precision = Precision::fastest}}};
  };
  const Space reduce = [](Sampler& draw) {
    return TransductivePCA{{.components = draw.log_integer(3, 24)}};
  };
  const Space top{reduce, [&](Sampler& draw) { return AnyStack{reduce(draw), RowNormalize{}}; }};

  const auto criterion = simulated_transfer(
      source.pixels, source.labels,
      {.splits = 4, .source_rows = 6000, .target_rows = 1500, .alc = {.repeats = 40}});
  auto found = greedy_search(criterion, {first, hidden},
                             {.trials = 24,
                              .top = top,
                              .snapshots = {2, 5, 10},
                              .sampling = Sampling::quasi_random,
                              .journal = "search.jsonl",
                              .on_trial = [](const Trial& trial) { std::cerr << trial << '\n'; }});

  // Only now is the target read. Its labels score the winner and colour the plots.
  const auto target = fashion::target();
  TrainingLog training;
  found.best.fit(source.pixels, target.pixels, training, ProgressBar{});
  save(found.best, "search.safetensors");
  const AlcOptions scoring{.repeats = 200};
  Report("A search on Fashion-MNIST")
      .add_search(reported(found.trials), {.score = criterion.name})
      .add_stack(found.best, target.pixels, target.labels,
                 {.image = ImageShape{1, 28, 28},
                  .training = training,
                  .class_names = {"T-shirt", "trouser", "pullover", "dress", "coat", "sandal",
                                  "shirt", "sneaker", "bag", "ankle boot"},
                  .alc = scoring})
      .write("search.html");

  std::cout << found.winner << '\n' << found.best << "\nThe report is in search.html\n";
  std::cout << "ALC: " << alc(found.best.transform(target.pixels), target.labels, scoring).score
            << '\n';
}

}  // namespace

int main() { return run_program(search_and_report); }

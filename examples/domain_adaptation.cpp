// Learns features from the unlabelled rows of every domain, trains a linear classifier on one
// domain's labels, and tests it on the others.
//
//   examples/run domain_adaptation DIRECTORY
//
// DIRECTORY has x.npz (word counts), and y.npy, domain.npy and split.npy (0 to train, 1 to test).

#include <iostream>
#include <layerwise/finetune.hpp>
#include <layerwise/io.hpp>
#include <layerwise/layerwise.hpp>
#include <map>

#include "command_line.hpp"

using namespace layerwise;

namespace {

struct Arguments {
  std::filesystem::path directory;
  double noise = 0.8;
  Index hidden = 1000;
  Index epochs = 10;
  bool validate = false;
  std::vector<double> baseline;

  void declare(CLI::App& app) {
    app.add_option("directory", directory, "The domains")
        ->required()
        ->check(CLI::ExistingDirectory);
    app.add_option("--noise", noise, "The share of words that is masked");
    app.add_option("--hidden", hidden, "Units of the rectifier DAE");
    app.add_option("--epochs", epochs, "Of the rectifier DAE; 0 leaves it out");
    app.add_flag("--validate", validate,
                 "Score on the other domains' training rows, not on test rows");
    app.add_option("--baseline", baseline, "Each domain's raw error, instead of the measured one");
  }
};

std::vector<int> column(const std::filesystem::path& file, Index rows) {
  const auto values = read_labels(file);
  if (std::ssize(values) == rows) return {values.begin(), values.end()};
  throw InvalidInput(file.string(), " has ", values.size(), " values for ", rows, " rows");
}

std::vector<DomainRows> read_domains(const std::filesystem::path& directory, Index rows) {
  const auto domain = column(directory / "domain.npy", rows);
  const auto split = column(directory / "split.npy", rows);
  std::map<int, DomainRows> by_id;
  for (Index r = 0; r < rows; ++r) {
    if (split[r] != 0 && split[r] != 1) {
      throw InvalidInput("split.npy has ", split[r], " at row ", r, "; allowed: 0 and 1");
    }
    (split[r] == 0 ? by_id[domain[r]].train : by_id[domain[r]].test).push_back(r);
  }
  std::vector<DomainRows> domains;
  domains.reserve(by_id.size());
  for (const auto& entry : by_id) domains.push_back(entry.second);
  return domains;
}

// Subtracts each domain's mean over its training rows, which takes no labels.
void centre(Matrix<float>& features, const std::vector<DomainRows>& domains) {
  const auto x = block_of(features);
  for (const auto& domain : domains) {
    std::vector<float> mean(x.cols);
    for (const Index r : domain.train) {
      for (Index c = 0; c < x.cols; ++c) mean[c] += x(r, c) / float(domain.train.size());
    }
    for (const auto* part : {&domain.train, &domain.test}) {
      for (const Index r : *part)
        std::transform(x.row(r), x.row(r) + x.cols, mean.data(), x.row(r), std::minus());
    }
  }
}

void compare(const Arguments& given) {
  const auto words = Binarize{}.fit_transform(read_sparse(given.directory / "x.npz"));
  const auto labels = column(given.directory / "y.npy", words.rows());
  const auto domains = read_domains(given.directory, words.rows());
  auto scored = domains;
  for (auto& domain : scored) domain.test = given.validate ? domain.train : domain.test;

  const LinearClassifier<> head;
  const auto raw = domain_errors(head, words, labels, scored);
  const auto measured = in_domain_errors(raw);
  const auto baseline = given.baseline.empty() ? measured : given.baseline;
  const auto report = [&](const std::string& name, const Matrix<double>& errors) {
    // A domain's own training rows give no fair baseline.
    const auto scores =
        transfer_scores(errors, given.validate ? std::vector(baseline.size(), 1.0) : baseline);
    std::cout << name << ": transfer error " << scores.error;
    if (!given.validate) {
      std::cout << ", loss " << scores.loss << ", ratio " << scores.ratio << ", in-domain ratio "
                << scores.in_domain_ratio;
    }
    std::cout << std::endl;
    return scores;
  };
  const auto study = [&](auto layer) {
    std::cerr << "learning " << layer.name() << '\n';
    Matrix<float> features = layer.fit_transform(words, ProgressBar{});
    report(layer.name(), domain_errors(head, features, labels, scored));
    // Long reviews lie far from the mean, and would outweigh the short ones.
    centre(features, domains);
    features = RowNormalize{}.fit_transform(features);
    centre(features, domains);
    return report(layer.name() + ", aligned", domain_errors(head, features, labels, scored));
  };

  report("raw", raw);
  for (std::size_t d = 0; d < baseline.size() && !given.validate; ++d) {
    std::cout << "  in-domain error " << d << ": " << measured[d] << '\n';
  }
  if (given.epochs != 0) {
    study(DAE<Rectifier, CrossEntropy, L1>{{.hidden = given.hidden,
                                            .noise = {given.noise},
                                            .penalty = {1e-4},
                                            .tied = false,
                                            .training = {.epochs = given.epochs,
                                                         .rate = 0.004,
                                                         .schedule = Schedule::linear,
                                                         .precision = Precision::fastest}}});
  }
  const auto last = study(MarginalizedDAE{{.noise = given.noise}});
  std::cout << (given.validate ? "validation transfer error: " : "transfer ratio: ") << last.ratio
            << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  return run_program("Domain adaptation with denoising autoencoders", argc, argv, compare);
}

// Runs a directory of tasks in the challenge's form, and prints the ALC of the raw features, of a
// 2011 recipe and of `auto`. docs/recipes.md describes the directory.
//
//   examples/run challenge tasks --image digits=1x28x28 --recipe forest=sylvester

#include <chrono>
#include <iomanip>
#include <iostream>
#include <layerwise/alc.hpp>
#include <layerwise/io.hpp>
#include <layerwise/recipes.hpp>
#include <map>
#include <set>

#include "command_line.hpp"

using namespace layerwise;
namespace fs = std::filesystem;

namespace {

using ByTask = std::vector<std::string>;  // each as task=value

struct Arguments {
  std::string directory, part = "final", out;
  ByTask images, recipes;
  std::vector<std::string> only;
  int seeds = 1;
  bool ablation = false, labelled = false, deep = false, winners = true;

  void declare(CLI::App& app) {
    app.add_option("directory", directory, "Holds a directory for each task")
        ->required()
        ->check(CLI::ExistingDirectory);
    app.add_option("--part", part, "The target")->check(CLI::IsMember({"valid", "final"}));
    app.add_option("--task", only, "Runs only these tasks");
    app.add_option("--image", images, "TASK=CxHxW, for each task whose rows are images");
    app.add_option("--recipe", recipes, "TASK=NAME, a 2011 recipe; by default, one for its kind");
    app.add_option("--seeds", seeds, "Averages over so many")->check(CLI::Range(1, 1000));
    app.add_option("--out", out, "A directory for auto's features, as TASK-SEED.npy");
    app.add_flag("--source-labels", labelled, "Scores auto with devel_labels.npy too");
    app.add_flag("--deep", deep, "Scores the deep recipe too");
    app.add_flag("!--no-2011", winners, "Leaves the 2011 recipes out");
    app.add_flag("--ablation", ablation, "Scores auto without each of its parts");
  }

  std::set<std::string> tasks() const {
    std::set<std::string> found;
    for (const auto& entry : fs::directory_iterator(directory)) {
      if (fs::exists(entry.path() / (part + "_labels.npy"))) found.insert(entry.path().filename());
    }
    if (found.empty())
      throw InvalidInput("no directory in ", directory, " has ", part, "_labels.npy");
    for (const auto& words : {only, images, recipes}) {
      for (const auto& word : words) {
        const auto task = word.substr(0, word.find('='));
        if (!found.contains(task))
          throw InvalidOption("there is no task ", task, " in ", directory);
      }
    }
    return only.empty() ? found : std::set(only.begin(), only.end());
  }
};

std::optional<std::string> value_for(const std::string& task, const ByTask& words) {
  for (const auto& word : words) {
    if (!word.contains('=')) throw InvalidOption(word, " is not TASK=VALUE");
    if (word.starts_with(task + '=')) return word.substr(task.size() + 1);
  }
  return {};
}

// A row a method and a column a task, as Markdown. A cell is the mean of its scores.
class Scores {
 public:
  void add(const std::string& method, const std::string& task, double score) {
    if (!cells_.contains(method)) methods_.push_back(method);
    cells_[method][task].push_back(score);
    std::cerr << task << ", " << method << ": " << score << '\n';
  }

  double mean(const std::string& method) const {
    std::vector<double> means;
    for (const auto& cell : cells_.at(method)) means.push_back(mean_of(cell.second));
    return mean_of(means);
  }

  void print(const std::set<std::string>& tasks) const {
    std::cout << std::fixed << std::setprecision(3) << "| |";
    for (const auto& task : tasks) std::cout << ' ' << task << " |";
    std::cout << " mean |\n|";
    for (std::size_t i = 0; i < tasks.size() + 2; ++i) std::cout << " --- |";
    for (const auto& method : methods_) {
      const auto& row = cells_.at(method);
      std::cout << "\n| " << method << " | ";
      for (const auto& task : tasks) {
        if (row.contains(task)) std::cout << mean_of(row.at(task));
        std::cout << " | ";
      }
      if (row.size() == tasks.size()) std::cout << mean(method);
      std::cout << " |";
    }
    std::cout << "\n\n";
  }

 private:
  static double mean_of(const std::vector<double>& values) {
    return std::accumulate(values.begin(), values.end(), 0.0) / double(values.size());
  }

  std::vector<std::string> methods_;
  std::map<std::string, std::map<std::string, std::vector<double>>> cells_;
};

Data read_part(const fs::path& stem) {
  const auto dense = fs::path(stem).concat(".npy");
  return read_matrix(fs::exists(dense) ? dense : fs::path(stem).concat(".npz"));
}

class Task {
 public:
  Task(const Arguments& given, const std::string& name, Scores& scores)
      : name_(name),
        source_(read_part(fs::path(given.directory) / name / "devel")),
        target_(read_part(fs::path(given.directory) / name / given.part)),
        labels_(read_labels(fs::path(given.directory) / name / (given.part + "_labels.npy"))),
        scores_(&scores) {
    if (const auto shape = value_for(name, given.images)) image_ = ImageShape::parse(*shape);
    kind_ = kind_of(as_rows<float>(source_), image_);
    const auto* usual = kind_ == DataKind::counts ? "terry" : (image_ ? "rita" : "avicenna");
    winner_ = value_for(name, given.recipes).value_or(usual);
    if (given.labelled)
      source_labels_.emplace(read_labels(fs::path(given.directory) / name / "devel_labels.npy"));
    score("raw features", target_);
  }

  void compare(std::int64_t seed, const Arguments& given) const {
    const RecipeOptions options{image_, seed, Precision::fastest};
    if (given.winners) score("2011 recipe", features_by(make_recipe(winner_, source_, options)));
    const auto features = timed("auto", options);
    if (!given.out.empty())
      write_matrix(fs::path(given.out) / text(name_, '-', seed, ".npy"), features);
    if (given.deep) timed("deep", options);
    if (source_labels_) {
      auto recipe = make_recipe("auto", source_, options);
      score("auto with source labels",
            recipe.fit(source_, target_, *source_labels_).transform(target_));
    }
  }

  void ablate(std::int64_t seed) const {
    RecipeOptions options{image_, seed, Precision::fastest};
    const auto features =
        features_by(auto_features(kind_, image_.value_or(ImageShape{}), seed, options.precision));
    score("first features, spherized", Spherize{}.fit_transform(features));
    score("views of those, with no network", auto_views(kind_, seed).fit_transform(features));
    score("auto without the source", transfer(target_, target_, options));
    timed("auto", options);
    options.budget = 0;
    score("auto with untrained networks", transfer(source_, target_, options));
  }

 private:
  template <class Model>
  Matrix<float> features_by(Model model) const {
    return materialize(model.fit(source_, target_).apply(as_rows<float>(target_)));
  }

  Matrix<float> timed(const std::string& recipe, const RecipeOptions& options) const {
    const auto start = std::chrono::steady_clock::now();
    auto features = features_by(make_recipe(recipe, source_, options));
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    std::cerr << name_ << ": " << recipe << " took " << taken.count() << " s\n";
    score(recipe, features);
    return features;
  }

  void score(const std::string& method, const auto& features) const {
    scores_->add(method, name_, alc(features, labels_, {.repeats = 200}).score);
  }

  std::string name_;
  Data source_;
  Data target_;
  xt::xarray<int> labels_;
  std::optional<SourceLabels> source_labels_;
  std::optional<ImageShape> image_;
  DataKind kind_ = DataKind::table;
  std::string winner_;
  Scores* scores_;
};

void run_challenge(const Arguments& given) {
  const auto tasks = given.tasks();
  if (!given.out.empty()) fs::create_directories(given.out);
  Scores scores;
  for (const auto& name : tasks) {
    const Task task(given, name, scores);
    for (int seed = 0; seed < given.seeds; ++seed) {
      given.ablation ? task.ablate(seed) : task.compare(seed, given);
    }
  }
  scores.print(tasks);
  std::cout << "mean ALC of auto: " << scores.mean("auto") << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  return run_program("Scores the recipes on a directory of tasks.", argc, argv, run_challenge);
}

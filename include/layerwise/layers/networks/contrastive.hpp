#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "layerwise/core/labels.hpp"
#include "layerwise/kernels/parallel/row_subset.hpp"
#include "layerwise/kernels/stats/hash.hpp"
#include "layerwise/layers/networks/network_layer.hpp"
#include "layerwise/layers/networks/partners.hpp"
#include "layerwise/network/info_nce.hpp"
#include "layerwise/network/modules/batch_norm.hpp"
#include "layerwise/network/modules/convolution.hpp"
#include "layerwise/policies/choice.hpp"

namespace layerwise::inline LAYERWISE_ABI {

template <UpdateRule Rule = Adam>
struct ContrastiveOptions {
  std::optional<ImageShape> image{};  // unset for tabular rows
  Index head = 512;                   // hidden units of the projection head, or 0 for none
  Index projection = 128;             // embedding size; 0 for no projection layer
  double temperature = 0.15;
  /// If positive, pairs are mutual k-nearest neighbours with this k.
  Index neighbours = 0;
  double neighbours_from = 0.3;  // fraction of the epochs before neighbour pairing starts
  Training training{};           // `batch` counts pairs
  Rule optimizer{};
  Index fewest_classes = 2;         // minimum class count for labels to be used
  std::optional<Index> max_rows{};  // larger sets are subsampled

  void describe(Fields& fields) {
    detail::describe_image(fields, image);
    fields.option("head", head, at_least(0).at_most(max_width));
    fields.option("projection", projection, at_least(0).at_most(max_width));
    fields.option("temperature", temperature, at_least(1e-3));
    fields.option("neighbours", neighbours, at_least(0).at_most(1000));
    fields.option("neighbours_from", neighbours_from, at_least(0).at_most(1));
    fields.part("training", training);
    fields.part("optimizer", optimizer);
    fields.option("fewest_classes", fewest_classes, at_least(2));
    fields.option("max_rows", max_rows, at_least(2));
    constexpr Index max_pairs = 4096;  // the similarity matrix is quadratic in it
    if (training.batch < 2 || training.batch > max_pairs) {
      throw InvalidOption("training.batch is ", training.batch,
                          "; allowed: at least 2 pairs to contrast, and at most ", max_pairs);
    }
  }
};

namespace detail {

template <class Net, class Views, class Rule>
struct ContrastiveSetup : ContrastiveOptions<Rule> {
  Net network{};
  Views distortions{};

  void describe(Fields& fields) {
    ContrastiveOptions<Rule>::describe(fields);
    fields.part("network", network);
    fields.part("distortions", distortions);
  }
};

}  // namespace detail

/// Contrastive learning as in SimCLR (Chen et al. 2020): trains a Network with the InfoNCE loss on
/// pairs of augmented views. With SourceLabels, a pair is two rows of one class. `More` may name an
/// update rule, and `double`.
template <NetworkPart Net, class Views, RuleOrPrecision... More>
class Contrastive
    : public detail::NetworkLayer<Contrastive<Net, Views, More...>,
                                  detail::ContrastiveSetup<Net, Views, detail::RuleAmong<More...>>,
                                  detail::RealAmong<More...>> {
  using T = detail::RealAmong<More...>;
  using Rule = detail::RuleAmong<More...>;
  using Setup = detail::ContrastiveSetup<Net, Views, Rule>;
  using Base = detail::NetworkLayer<Contrastive, Setup, T>;

 public:
  using Base::Base;
  using Base::options;

  Contrastive() = default;
  Contrastive(const Net& network, const Views& distortions,
              const ContrastiveOptions<Rule>& config = {})
      : Base(Setup{config, network, distortions}) {}

  static std::string name() {
    return text(kind, '<', Net::name(), ", ", Views::name(), detail::unless_default<Rule, Adam>(),
                detail::unless_default<T, float>(), '>');
  }

  // Internal interface, called by the base classes and the training loop.

  static constexpr const char* kind = "Contrastive";
  static constexpr Index views_per_row = 2;
  /// The loss is bounded, and noisy on unstructured data.
  static constexpr double loss_slack = 0.1;

  /// Training on neighbour pairs may raise the same-row loss that `evaluate` reports.
  bool loss_may_rise() const { return options().neighbours > 0; }

  void add_head(detail::ModuleChain<T>& to) const {
    if (options().head > 0) {
      to.add("head", Network{Dense{options().head, false}, BatchNorm<Rectifier>{}});
    }
    if (options().projection > 0) to.add("projection", Dense{options().projection});
  }

  void learn(const Rows<T>& x, const Run& run) {
    Base::learn(select_training_rows(x, run), run);
    classes_ = {};
  }

  void learn_more(const Rows<T>& x, const Run& run) {
    Base::learn_more(select_training_rows(x, run), run);
    classes_ = {};
  }

  void initialize(Random random) {
    Base::initialize(random);
    clear_partners();
  }

  void describe_fixed(Fields& fields) {
    Base::describe_fixed(fields);
    // So that a checkpoint resumes only with the same labels.
    fields.learned("label_hash", label_hash_);
    detail::describe_by_row(fields, "partners", partners_);
    if (!fields.loads()) return;
    for (const Index row : partners_) {
      if (row >= 0 && row < std::ssize(partners_)) continue;
      throw InvalidOption("tensor 'partners.by_row': row index ", row, " is outside [0, ",
                          partners_.size(), ")");
    }
  }

  struct Workspace {
    detail::NetworkStep<T> network;
    detail::InfoNce<T> contrast;
  };

  Workspace workspace(const Rows<T>& /*x*/, Index batch) const {
    if (batch < 2) throw InvalidInput(kind, ": the input has 1 row; allowed: at least 2");
    return {this->network_step(), {2 * batch, get_embedding_size(), options().temperature}};
  }

  void evaluate(Step<T>& step, Workspace& work, Block<T> largest_slopes) const {
    const auto partners = detail::choose_class_partners(classes_, step.batch(), step.random());
    add_loss(step, work, [&](Index i) { return step.batch()[partners[i]]; });
    work.network.record_feature_ranges(step, largest_slopes);
  }

  void descend(Step<T>& step, Workspace& work, const Update<T>& update) {
    step.random();  // skips the stream that `evaluate` uses for partners
    add_loss(step, work, [&](Index i) {
      return partners_.size() > 0 ? partners_(step.batch()[i]) : step.batch()[i];
    });
    work.contrast.gradient(step.backend(), work.network.output_gradient());
    this->learn_from(step, work.network, update);
  }

  void finish_batches(const detail::BatchList& batches, Range range) {
    if (range.end == batches.count()) clear_partners();
  }

  // Once per epoch, chooses each row's positive partner among the rows of `batches`, which exclude
  // held-out rows.
  void start_batches(const Rows<T>& x, const detail::BatchList& batches, Range range,
                     Random random) {
    if (range.begin > 0 && std::ssize(partners_) == x.all_rows()) return;
    clear_partners();
    const auto planned = double(options().training.epochs_for(batches.count()));
    const bool by_neighbours = options().neighbours > 0 && double(this->epochs_trained()) >=
                                                               options().neighbours_from * planned;
    if (!by_neighbours && !has_labels()) return;
    std::vector<Index> order;
    for (Index b = 0; b < batches.count(); ++b) {
      for (Index i = 0; i < batches[b].size(); ++i) order.push_back(batches[b][i]);
    }
    partners_ = filled_vector<Index>(x.all_rows(), 0);
    const auto partner_indices = detail::choose_class_partners(classes_, Selection(order), random);
    for (std::size_t i = 0; i < order.size(); ++i) partners_(order[i]) = order[partner_indices[i]];
    if (!by_neighbours || (has_labels() && std::ranges::min(classes_) >= 0)) return;
    constexpr Index max_rows = 65'536;  // embeddings in memory at once
    detail::for_each_chunk(
        {0, batches.rows()}, detail::even_chunk_size(batches.rows(), max_rows), [&](Range pool) {
          pair_neighbours(x, Selection(order).part(pool), random.fork(pool.begin));
        });
  }

 private:
  void clear_partners() { partners_ = detail::no_rows(); }
  Index get_embedding_size() const { return this->chain().shape(this->chain().size()).size(); }
  bool has_labels() const { return !classes_.empty(); }
  Index class_of(Index row) const { return has_labels() ? classes_[row] : -1; }

  // Returns the rows to train on, and stores their classes in `classes_`.
  Rows<T> select_training_rows(const Rows<T>& x, const Run& run) {
    if (options().max_rows && x.shard().communicator != nullptr) {
      throw InvalidOption(kind, ": max_rows cannot sample rows that are sharded over ranks");
    }
    const auto rows = detail::sample_row_indices(x.rows(), options().max_rows.value_or(x.rows()),
                                                 Random(options().training.seed));
    classes_ = this->source_classes(x, run);
    std::set<Index> known(classes_.begin(), classes_.end());
    known.erase(-1);
    if (std::ssize(known) < options().fewest_classes) classes_ = {};
    if (has_labels() && options().max_rows) {
      const auto all = std::exchange(classes_, {});
      for (const Index row : rows) classes_.push_back(all[row]);
    }
    detail::Hash hash;
    hash.add(classes_.data(), std::ssize(classes_));
    label_hash_ = static_cast<Index>(hash.value() >> 1U);
    return detail::subset(x, rows);
  }

  void pair_neighbours(const Rows<T>& x, Selection pool, Random random) {
    auto codes = this->outputs_of(x, pool);
    for (Index r = 0; r < pool.size(); ++r) {
      const auto row = block_of(codes).row_range({r, r + 1});
      detail::to_unit_length<T>(row, row);
    }
    // The next step reports the divergence.
    if (!detail::all_finite<T>(block_of(codes))) return;
    const auto partner_indices =
        detail::choose_neighbour_partners(Rows<T>(std::move(codes)), options().neighbours, random);
    for (Index i = 0; i < pool.size(); ++i) {
      if (class_of(pool[i]) < 0) partners_(pool[i]) = pool[partner_indices[i]];
    }
  }

  void add_loss(Step<T>& step, Workspace& work, FunctionRef<Index(Index)> partner) const {
    std::vector<Index> rows;
    std::vector<T> groups;  // per view: the first pair of the same class, or else its own pair
    std::map<Index, Index> first_of_class;
    for (Index i = 0; i < step.rows(); ++i) {
      rows.insert(rows.end(), {step.batch()[i], partner(i)});
      const Index id = class_of(step.batch()[i]);
      groups.insert(groups.end(), 2, T(id < 0 ? i : first_of_class.emplace(id, i).first->second));
    }
    step.add_loss(
        work.contrast.loss(step.backend(), work.network.forward(step, Selection(rows)), groups));
  }

  std::vector<Index> classes_;  // per row, or -1; set only during a call with labels
  Index label_hash_ = 0;
  Vector<Index> partners_ = detail::no_rows();  // per row; set only during an epoch
};

template <class Net, class Views>
Contrastive(Net, Views, ContrastiveOptions<> = {}) -> Contrastive<Net, Views>;

}  // namespace layerwise::inline LAYERWISE_ABI
